import { randomUUID } from "node:crypto";
import type { RecordList } from "./backend.ts";
import { DubboError, messageOf, quote, type Warn } from "./errors.ts";
import { ANY, categoriesOf, matches, matchesCategory } from "./match.ts";
import type { DubboUrl } from "./url.ts";

/** Gets the whole list of one interface and category. If that is empty, it gets one `empty://` URL instead. */
export type Listener = (urls: readonly DubboUrl[]) => unknown;

export type Feed = ReturnType<typeof createFeed>;

const keyOf = (list: Omit<RecordList, "records">) => `${list.category} ${list.interface}`;

/** Holds what one subscription has been told, and passes the changes on to its listeners. */
export function createFeed(subscription: DubboUrl, options: { protectsEmpty: boolean; changed(): void; warn: Warn }) {
  const listeners = new Set<Listener>();
  const lists = new Map<string, RecordList & { text: string }>();
  /** While a full read is under way, its lists gather here, so that one that fails tells nothing. */
  let gathered: Map<string, RecordList> | undefined;
  let isKnown = false;
  let isFrozen = false;

  function tell(listener: Listener, list: RecordList): void {
    const failed = (cause: unknown) => {
      const message = `A listener of ${quote(subscription.serviceKey)} threw: ${messageOf(cause)}`;
      options.warn(new DubboError("listener", message, { cause }));
    };
    try {
      Promise.resolve(listener(list.records.length > 0 ? [...list.records] : [emptyMarker(list)])).catch(failed);
    } catch (cause) {
      failed(cause);
    }
  }

  function emptyMarker({ category, interface: name }: RecordList): DubboUrl {
    const parameters = subscription.interface === ANY ? { category, interface: name } : { category };
    // An interface that came as a parameter need not be a valid path.
    const path = subscription.interface === ANY ? name.replace(/[\s\p{Cc}?#]/gu, "") : subscription.path;
    return subscription.with({ protocol: "empty", path, parameters });
  }

  function apply(list: RecordList): void {
    if (isFrozen || !matchesCategory(subscription, list.category)) return;
    const matching = list.records.filter((record) => matches(subscription, record));
    const byText = new Map(matching.map((record) => [record.toFullString(), record]));
    const sorted = [...byText].sort(([a], [b]) => (a < b ? -1 : 1));
    const next = {
      ...list,
      records: sorted.map(([, record]) => record),
      text: sorted.map(([text]) => text).join("\n"),
    };
    const held = lists.get(keyOf(list));
    const isEmpty = sorted.length === 0;
    // An admin sees interfaces come and go, and keeps nothing of those that are empty.
    const isForgotten = isEmpty && list.interface !== subscription.interface;
    if (held ? held.text === next.text : isForgotten) return;
    if (held && isEmpty && options.protectsEmpty && list.category === "providers") return;
    if (isForgotten) lists.delete(keyOf(list));
    else lists.set(keyOf(list), next);
    options.changed();
    for (const listener of [...listeners]) if (listeners.has(listener)) tell(listener, next);
  }

  /** Takes these as all the lists that there are. */
  function replace(all: Map<string, RecordList>): void {
    for (const [key, list] of lists) if (!all.has(key)) all.set(key, { ...list, records: [] });
    for (const list of all.values()) apply(list);
    const covered = new Set([...lists.values()].map((list) => list.category));
    for (const category of isKnown ? [] : categoriesOf(subscription))
      if (!covered.has(category)) apply({ interface: subscription.interface, category, records: [] });
    isKnown = true;
  }

  return {
    id: randomUUID(),
    subscription,
    listeners,
    isKnown: () => isKnown,
    records: () => [...lists.values()].flatMap((list) => list.records),

    add(listener: Listener): void {
      if (listeners.has(listener)) return;
      listeners.add(listener);
      for (const list of [...lists.values()]) tell(listener, list);
    },

    /** Keeps what is held from now on, for the cache's last save. */
    freeze(): void {
      isFrozen = true;
    },

    notify(list: RecordList): void {
      if (gathered) gathered.set(keyOf(list), list);
      else if (isKnown) apply(list);
    },

    /** Runs a back end's `subscribe`. A list that it does not mention is empty. */
    async readAll(subscribe: () => Promise<void>): Promise<void> {
      const all = new Map<string, RecordList>();
      gathered = all;
      await subscribe().finally(() => {
        gathered = undefined;
      });
      replace(all);
    },

    restore(cached: DubboUrl[]): void {
      const all = new Map<string, RecordList & { records: DubboUrl[] }>();
      for (const record of cached) {
        const list = all.get(keyOf(record)) ?? { interface: record.interface, category: record.category, records: [] };
        list.records.push(record);
        all.set(keyOf(record), list);
      }
      replace(all);
    },
  };
}
