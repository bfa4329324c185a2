import { LRUCache } from "lru-cache";

/** Keeps the entries that were used last. It counts by size, since `max` would take the memory for all at once. */
export function keepRecent<Value extends {}>(entriesMax: number): LRUCache<string, Value> {
  return new LRUCache({ maxSize: entriesMax, sizeCalculation: () => 1 });
}
