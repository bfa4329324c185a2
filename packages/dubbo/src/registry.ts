import type { BackendContext, BackendFactory } from "./backend.ts";
import { openCacheFile } from "./cache-file.ts";
import { DubboError, quote } from "./errors.ts";
import { createFailback, type Operation } from "./failback.ts";
import { createFeed, type Feed, type Listener } from "./feed.ts";
import { type DubboUrl, flag, isDynamic, toUrl } from "./url.ts";

export interface Registry extends AsyncDisposable {
  /** A record's identity is its whole URL. */
  register(record: DubboUrl | string): Promise<void>;
  unregister(record: DubboUrl | string): Promise<void>;
  /** Resolves once the listener has heard of every category, or once a failure has been put off for a retry. */
  subscribe(subscription: DubboUrl | string, listener: Listener): Promise<void>;
  unsubscribe(subscription: DubboUrl | string, listener: Listener): Promise<void>;
  /** The records that a subscriber would hold. Rejects if neither the back end nor the cache can tell. */
  lookup(subscription: DubboUrl | string): Promise<DubboUrl[]>;
  /** Unregisters the dynamic records, saves the cache and disconnects. */
  close(): Promise<void>;
}

const describe = (url: DubboUrl) => quote(`${url.protocol}://${url.address}/${url.serviceKey}`);

/** Dubbo's Registry contract, over the four operations of any back end. */
export async function openRegistry(
  factory: BackendFactory,
  context: Omit<BackendContext, "recover">,
): Promise<Registry> {
  const { address, warn } = context;
  /** Each record stands while any call to register it has not thrown. */
  const registered = new Map<string, { record: DubboUrl; calls: number }>();
  const feeds = new Map<string, Feed>();
  const failback = createFailback(address, warn);
  const cache = await openCacheFile(address, warn);
  let closing: Promise<void> | undefined;
  const backend = await factory({ ...context, recover });

  const isChecked = (url: DubboUrl) => flag(address, "check", true) && flag(url, "check", true);
  const mustWrite = (record: DubboUrl) => isChecked(record) && record.port !== 0;

  function accept(input: DubboUrl | string): DubboUrl {
    if (closing) throw new DubboError("closed", "This registry is closed.");
    const url = toUrl(input);
    if (url.interface) return url;
    throw new DubboError("invalid", `${describe(url)} names no interface. Give it a path or an interface parameter.`);
  }

  function write(action: "register" | "unregister", record: DubboUrl, isFatal?: Operation["isFatal"]): Promise<void> {
    const text = record.toFullString();
    return failback.run(`record ${text}`, {
      what: `${action} ${describe(record)}`,
      async run() {
        // A recovery may have queued behind a registration that then threw.
        if (action === "unregister" || registered.has(text)) await backend[action](record);
      },
      isFatal,
    });
  }

  function follow(feed: Feed, action: "subscribe" | "unsubscribe", isFatal?: Operation["isFatal"]): Promise<void> {
    const call = () => backend[action](feed.subscription, feed.notify);
    return failback.run(`feed ${feed.id}`, {
      what: `${action} ${describe(feed.subscription)}`,
      run: action === "subscribe" ? () => feed.readAll(call) : call,
      isFatal,
    });
  }

  function recover(): void {
    if (closing) return;
    for (const { record } of registered.values()) write("register", record).catch(warn);
    for (const feed of feeds.values()) follow(feed, "subscribe").catch(warn);
    failback.hurry();
  }

  async function register(input: DubboUrl | string): Promise<void> {
    const record = accept(input);
    if (record.protocol === "empty" || !/^\w+$/.test(record.category))
      throw new DubboError("invalid", `${describe(record)} is no record: it needs one category, and is not empty://.`);
    const text = record.toFullString();
    const entry = registered.get(text) ?? { record, calls: 0 };
    registered.set(text, entry);
    entry.calls++;
    let isWithdrawn = false;
    function withdraw(): true {
      if (!isWithdrawn && --entry.calls === 0 && registered.get(text) === entry) registered.delete(text);
      isWithdrawn = true;
      return true;
    }
    try {
      await write("register", record, () => mustWrite(record) && withdraw());
    } catch (error) {
      withdraw();
      // This call has replaced any retry of an earlier one, which still stands.
      if (registered.get(text) === entry && !closing) write("register", record).catch(warn);
      throw error;
    }
  }

  async function unregister(input: DubboUrl | string): Promise<void> {
    const record = accept(input);
    registered.delete(record.toFullString());
    await write("unregister", record, () => mustWrite(record));
  }

  function feedOf(subscription: DubboUrl): Feed {
    const feed: Feed =
      feeds.get(subscription.toFullString()) ??
      createFeed(subscription, {
        protectsEmpty: flag(address, "enable-empty-protection", false),
        changed: () => cache?.put(subscription, feed.records),
        warn,
      });
    feeds.set(subscription.toFullString(), feed);
    return feed;
  }

  async function listen(feed: Feed, listener: Listener, mustKnow: boolean): Promise<void> {
    feed.add(listener);
    if (feed.isKnown()) return;
    try {
      await follow(feed, "subscribe", () => {
        const cached = feed.isKnown() ? [] : (cache?.get(feed.subscription) ?? []);
        if (cached.length > 0) feed.restore(cached);
        return mustKnow && !feed.isKnown();
      });
    } catch (error) {
      await leave(feed, listener);
      // This call has replaced the retry on which the other listeners wait.
      if (feed.listeners.size > 0 && !closing) follow(feed, "subscribe").catch(warn);
      throw error;
    }
  }

  async function leave(feed: Feed | undefined, listener: Listener): Promise<void> {
    if (!feed?.listeners.delete(listener) || feed.listeners.size > 0) return;
    feeds.delete(feed.subscription.toFullString());
    await follow(feed, "unsubscribe");
  }

  async function lookup(input: DubboUrl | string): Promise<DubboUrl[]> {
    const feed = feedOf(accept(input));
    const listener = () => {};
    await listen(feed, listener, true);
    const records = feed.records();
    await leave(feed, listener);
    return records;
  }

  async function shutDown(): Promise<void> {
    for (const feed of feeds.values()) feed.freeze();
    for (const { record } of registered.values()) if (isDynamic(record)) write("unregister", record).catch(warn);
    await failback.stop();
    try {
      await backend.close();
    } finally {
      await cache?.flush();
    }
  }

  const close = () => (closing ??= shutDown());
  return {
    register,
    unregister,
    async subscribe(input, listener) {
      const subscription = accept(input);
      await listen(feedOf(subscription), listener, isChecked(subscription));
    },
    unsubscribe: async (input, listener) => leave(feeds.get(toUrl(input).toFullString()), listener),
    lookup,
    close,
    [Symbol.asyncDispose]: close,
  };
}
