// The latest state of something that is watched, and the handles through which callers follow it.
import { MusterError } from "./errors.ts";
import type { WaitOptions, Watch } from "./types.ts";
import type { Uplink } from "./uplink.ts";
import { Changes } from "./waiting.ts";

export class Feed<State> {
  state: State | undefined;
  /** Why there is no state yet. */
  error: MusterError | undefined;
  /** The error is one that waiting will not cure. */
  refused = false;
  readonly changes = new Changes();

  set(state: State): void {
    this.state = state;
    this.changes.notify();
  }

  fail(error: MusterError, refused: boolean): void {
    this.error = error;
    this.refused = refused;
    this.changes.notify();
  }

  /** The latest state. It waits only for the first. */
  async current(uplink: Uplink, what: string, options?: WaitOptions, isClosed = () => false): Promise<State> {
    const wait = async (signal: AbortSignal) => {
      for (;;) {
        if (isClosed()) throw new MusterError("closed", "This watch is closed.");
        if (this.state !== undefined) return this.state;
        if (this.refused) throw this.error;
        await this.changes.next(signal);
      }
    };
    return uplink.call(what, options, wait, () => this.error);
  }
}

export interface WatchParts<Source, State, Update> {
  uplink: Uplink;
  /** Completes "Could not …". */
  what: string;
  feed: Feed<Source>;
  signal: AbortSignal | undefined;
  view(source: Source): State;
  /** Undefined if there is nothing to tell. */
  compare(before: State | undefined, now: State): Update | undefined;
  release(): void;
}

export function createWatch<Source, State, Update>(parts: WatchParts<Source, State, Update>): Watch<State, Update> {
  const { uplink, what, feed, view, compare } = parts;
  const signals = [parts.signal, uplink.context.closed];
  let closed = false;

  function close(): void {
    if (closed) return;
    closed = true;
    for (const signal of signals) signal?.removeEventListener("abort", close);
    parts.release();
    feed.changes.notify();
  }
  for (const signal of signals) signal?.addEventListener("abort", close);
  if (signals.some((signal) => signal?.aborted)) close();

  async function* updates(): AsyncGenerator<Update, void> {
    let seen: Source | undefined;
    let told: State | undefined;
    try {
      while (!closed) {
        if (feed.state === undefined && feed.refused) throw feed.error;
        if (feed.state === seen) {
          await feed.changes.next();
          continue;
        }
        seen = feed.state as Source;
        const now = view(seen);
        const update = compare(told, now);
        if (update === undefined) continue;
        told = now;
        yield update;
      }
    } finally {
      close();
    }
  }

  return {
    current: async (options) => view(await feed.current(uplink, what, options, () => closed)),
    close,
    [Symbol.asyncDispose]: async () => close(),
    [Symbol.asyncIterator]: () => closingOnReturn(updates(), close),
  };
}

/** A generator alone would put `return` behind a `next` that is still waiting, perhaps for ever. */
export function closingOnReturn<T>(generator: AsyncGenerator<T, void>, close: () => void): AsyncIterator<T> {
  return {
    next: () => generator.next(),
    return() {
      close();
      return generator.return();
    },
  };
}
