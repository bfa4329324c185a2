import type { RecordList } from "../backend.ts";
import { ANY, categoriesOf, matchesCategory } from "../match.ts";
import type { DubboUrl } from "../url.ts";
import type { Connection } from "./connection.ts";
import { createHashReader, type HashReader, type ReaderContext } from "./hash-reader.ts";
import type { Place } from "./layout.ts";

type Notify = (list: RecordList) => void;

interface Watch {
  subscription: DubboUrl;
  pattern: string;
  notify: Notify;
  readers: Map<string, HashReader>;
}

/** Turns the messages on Dubbo's channels into reads of the hashes that have the same names. */
export function createSubscriptions(context: ReaderContext, openConnection: () => Connection) {
  const { commands, layout } = context;
  const watches = new Map<Notify, Watch>();
  /** Opened on first need: a process that only provides does without. */
  let events: Connection | undefined;

  function readerOf({ subscription, notify, readers }: Watch, place: Place): HashReader {
    const key = layout.keyOf(place);
    const reader: HashReader =
      readers.get(key) ??
      createHashReader(context, place, (list, isGone) => {
        notify(list);
        // An admin would otherwise poll every interface that has ever been there.
        if (isGone && subscription.interface === ANY && reader.stopIfIdle()) readers.delete(key);
      });
    readers.set(key, reader);
    return reader;
  }

  const wants = ({ subscription }: Watch, place: Place) =>
    [ANY, place.interface].includes(subscription.interface) && matchesCategory(subscription, place.category);

  function onMessage(pattern: string, key: string, message: string): void {
    const place = layout.placeOf(key);
    if (!place || (message !== "register" && message !== "unregister")) return;
    for (const watch of watches.values())
      if (watch.pattern === pattern && wants(watch, place)) readerOf(watch, place).refresh();
  }

  async function subscribe(subscription: DubboUrl, notify: Notify): Promise<void> {
    const pattern = layout.patternOf(subscription.interface);
    const watch: Watch = watches.get(notify) ?? { subscription, pattern, notify, readers: new Map() };
    watches.set(notify, watch);
    if (!events) {
      events = openConnection();
      events.redis.on("pmessage", onMessage);
    }
    // The channel comes first, so that no change falls between the read and the first message.
    await (await events.ready()).psubscribe(pattern);
    const places =
      subscription.interface === ANY
        ? await layout.scan(await commands.ready())
        : categoriesOf(subscription).map((category) => ({ interface: subscription.interface, category }));
    for (const place of places) if (wants(watch, place)) readerOf(watch, place);
    await Promise.all([...watch.readers.values()].map((reader) => reader.read()));
  }

  async function unsubscribe(_subscription: DubboUrl, notify: Notify): Promise<void> {
    const watch = watches.get(notify);
    if (!watch) return;
    watches.delete(notify);
    for (const reader of watch.readers.values()) reader.stop();
    if ([...watches.values()].some(({ pattern }) => pattern === watch.pattern)) return;
    // If this fails the connection is lost, and its patterns with it.
    await events?.redis.punsubscribe(watch.pattern).catch(() => {});
  }

  return {
    subscribe,
    unsubscribe,
    hasAdmin: () => [...watches.values()].some(({ subscription }) => subscription.interface === ANY),
    probe: () => events?.probe(),
    close(): void {
      for (const { readers } of watches.values()) for (const reader of readers.values()) reader.stop();
      watches.clear();
      events?.close();
    },
  };
}
