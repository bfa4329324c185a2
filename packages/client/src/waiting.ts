import { MusterError } from "./errors.ts";
import { RETRY_MS } from "./limits.ts";
import type { WaitOptions } from "./types.ts";

const TIMER_MS_MAX = 2 ** 31 - 1;

/** Between half of the doubled delay and all of it, so that clients that failed together do not retry together. */
export function backOffMs(failures: number): number {
  return Math.min(RETRY_MS.max, RETRY_MS.first * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** Settles as the promise does, unless the signal aborts first. */
export function until<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  try {
    await until(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Lets any number of callers wait for the next change. One that gives up leaves nothing behind. */
export class Changes {
  readonly #waiters = new Set<() => void>();

  async next(signal?: AbortSignal): Promise<void> {
    let wake = () => {};
    const changed = new Promise<void>((resolve) => (wake = resolve));
    this.#waiters.add(wake);
    try {
      await (signal ? until(changed, signal) : changed);
    } finally {
      this.#waiters.delete(wake);
    }
  }

  notify(): void {
    for (const wake of this.#waiters) wake();
  }
}

export function checkTimeout(timeoutMs: number): number {
  if (typeof timeoutMs === "number" && timeoutMs > 0) return timeoutMs;
  throw new MusterError("invalid_argument", "timeoutMs must be a number above 0.");
}

/** Runs `work` with a signal that aborts when any of `signals` does, or with `late()` after `timeoutMs`. */
export async function withDeadline<T>(
  timeoutMs: number,
  signals: WaitOptions["signal"][],
  late: () => MusterError,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  for (const signal of signals) signal?.throwIfAborted();
  const controller = new AbortController();
  const abort = () => controller.abort(signals.find((signal) => signal?.aborted)?.reason);
  // Not AbortSignal.any, which leaks on a long-lived signal in Node 20.
  for (const signal of signals) signal?.addEventListener("abort", abort);
  const timer = timeoutMs <= TIMER_MS_MAX ? setTimeout(() => controller.abort(late()), timeoutMs) : undefined;
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    for (const signal of signals) signal?.removeEventListener("abort", abort);
  }
}
