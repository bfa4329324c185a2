import { DubboError, messageOf, type Warn } from "./errors.ts";
import { type DubboUrl, integer } from "./url.ts";

export interface Operation {
  /** Completes "Could not …". */
  what: string;
  run(): Promise<void>;
  /** Told of the first failure. If it returns true the caller gets the error, and nothing is retried. */
  isFatal?(): boolean;
}

/** Runs operations in order per key, and retries the newest of each key until it works. */
export function createFailback(address: DubboUrl, warn: Warn) {
  const periodMs = integer(address, "retry.period", 5_000, 1);
  const retriesMax = integer(address, "retry.times", -1, -1);
  const lanes = new Map<string, { newest: Operation; idle: Promise<unknown>; retry?: NodeJS.Timeout }>();
  let stopped = false;

  function attempt(key: string, operation: Operation, retries: number): Promise<void> {
    const before = lanes.get(key);
    clearTimeout(before?.retry);
    const done = (before?.idle ?? Promise.resolve()).then(async () => {
      try {
        await operation.run();
      } catch (cause) {
        const isInvalid = cause instanceof DubboError && cause.code === "invalid";
        const message = `Could not ${operation.what} at ${address.protocol}://${address.address}: ${messageOf(cause)}`;
        const error = new DubboError(isInvalid ? "invalid" : "unavailable", message, { cause });
        if (isInvalid || (retries === 0 && operation.isFatal?.())) throw error;
        if (retries === retriesMax) error.message += ` (given up after ${retries} retries)`;
        else if (lanes.get(key) === lane && !stopped)
          lane.retry = setTimeout(() => attempt(key, operation, retries + 1).catch(warn), periodMs);
        // A long outage would otherwise fill the log.
        if (retries === 0 || retries === retriesMax) warn(error);
      } finally {
        if (lanes.get(key) === lane && !lane.retry) lanes.delete(key);
      }
    });
    const lane: NonNullable<typeof before> = { newest: operation, idle: done.catch(() => {}) };
    lanes.set(key, lane);
    return done;
  }

  return {
    run: (key: string, operation: Operation) => attempt(key, operation, 0),

    /** Repeats the retries that are waiting, without the wait. */
    hurry(): void {
      for (const [key, { newest, retry }] of [...lanes])
        if (retry) attempt(key, { ...newest, isFatal: undefined }, 0).catch(warn);
    },

    /** Ends the retries, and waits for what is under way. */
    async stop(): Promise<void> {
      stopped = true;
      for (const { retry } of lanes.values()) clearTimeout(retry);
      await Promise.all([...lanes.values()].map(({ idle }) => idle));
    },
  };
}
