import type { Clock } from "@muster/core";
import { sleep } from "./sleep.ts";

const SLICE_MS = 5;

/** Visits each item, and lets the node serve others in between, so that a long pass delays no beat or push. */
export async function forEachInSlices<Item>(clock: Clock, items: readonly Item[], visit: (item: Item) => void) {
  let restAtMs = clock.nowMs() + SLICE_MS;
  for (const item of items) {
    if (clock.nowMs() >= restAtMs) {
      await sleep(clock, 0);
      restAtMs = clock.nowMs() + SLICE_MS;
    }
    visit(item);
  }
}
