import type { World } from "./world.ts";

/** `promise` is its number in docs/guarantees.md. */
export function brokenPromise({ scheduler }: World, promise: number, what: string): Error {
  return new Error(`Promise ${promise} is broken at ${(scheduler.nowMs / 1000).toFixed(3)} s: ${what}.`);
}
