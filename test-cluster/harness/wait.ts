import { setTimeout as sleep } from "node:timers/promises";

export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
}

/** Runs `check` until it stops throwing, and returns its result. At the deadline it rethrows the last error. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 10_000, intervalMs = 20 }: WaitOptions = {},
): Promise<T> {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() >= deadlineMs) throw error;
    }
    await sleep(intervalMs);
  }
}

/** Runs `check` again and again for `durationMs`, to show that something does not happen. Its first error ends it. */
export async function throughout(durationMs: number, check: () => unknown, intervalMs = 50): Promise<void> {
  const endMs = performance.now() + durationMs;
  while (performance.now() < endMs) {
    await check();
    await sleep(intervalMs);
  }
  await check();
}
