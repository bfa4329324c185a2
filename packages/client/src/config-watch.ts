// A config as a checked value that stays current, and keeps its last good version.
import { isDeepStrictEqual } from "node:util";
import { CachedContent, type ConfigName, configCacheKey, label } from "./config-reads.ts";
import type { ConfigEvents, ConfigText, ConfigWatch } from "./config-types.ts";
import type { MusterError } from "./errors.ts";
import { closingOnReturn, createWatch, Feed } from "./feed.ts";
import { Listeners } from "./listeners.ts";
import type { WaitOptions } from "./types.ts";
import type { Uplink } from "./uplink.ts";

interface Parts<T> {
  uplink: Uplink;
  name: ConfigName;
  texts: Feed<ConfigText>;
  release(): void;
  /** Throws a `MusterError` for a bad version. Without it, the value is the text. */
  parse: ((content: string | undefined) => T) | undefined;
}

export async function watchConfig<T>(parts: Parts<T>, options: WaitOptions | undefined): Promise<ConfigWatch<T>> {
  const { uplink, name, texts, release, parse = (content) => content as T } = parts;
  const { context } = uplink;
  const goodKey = configCacheKey(context, "good-config", name);
  const listeners = new Listeners<ConfigEvents<T>>("change", "invalid");
  /** Boxed, since a value may be undefined. */
  const values = new Feed<{ value: T }>();
  const watchOf = <State>(feed: Feed<State>, release: () => void) =>
    createWatch<State, State, State>({
      uplink,
      what: `read config ${label(name)}`,
      feed,
      signal: options?.signal,
      release,
      view: (state) => state,
      compare: (_, now) => now,
    });
  const source = watchOf(texts, release);
  let refused = false;

  function take(content: string | undefined): void {
    const value = parse(content);
    if (parts.parse) context.cache.write(goodKey, { content });
    if (values.state && isDeepStrictEqual(values.state.value, value)) return;
    values.set({ value });
    listeners.emit("change", value);
  }

  function start(content: string | undefined): void {
    try {
      take(content);
    } catch (error) {
      // A process that restarts while a bad version is out gets what it would have kept had it stayed up.
      const good = context.cache.read(goodKey, CachedContent);
      if (!good) throw error;
      try {
        take(good.content);
      } catch {
        throw error;
      }
      refused = true;
      context.warn(error as MusterError);
    }
  }

  async function follow(seen: string | undefined): Promise<void> {
    for await (const { content } of source) {
      if (content === seen) continue;
      seen = content;
      try {
        take(content);
        refused = false;
      } catch (error) {
        refused = true;
        if (!listeners.emit("invalid", error as MusterError)) context.warn(error as MusterError);
      }
    }
  }

  let first: ConfigText;
  try {
    first = await source.current(options);
    start(first.content);
  } catch (error) {
    source.close();
    throw error;
  }
  const boxes = watchOf(values, source.close);
  let ended = false;
  void follow(first.content).finally(() => (ended = true));

  async function* unboxed(): AsyncGenerator<T, void> {
    for await (const { value } of boxes) yield value;
  }

  return {
    get value() {
      return values.state?.value as T;
    },
    get stale() {
      return ended || refused || texts.state?.stale !== false;
    },
    on: listeners.on,
    close: boxes.close,
    [Symbol.asyncDispose]: boxes[Symbol.asyncDispose],
    [Symbol.asyncIterator]: () => closingOnReturn(unboxed(), boxes.close),
  };
}
