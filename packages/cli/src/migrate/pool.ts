/** Gentle on a Nacos that is in use. */
const CALLS_AT_ONCE = 4;

/** Works through the items, a few at a time. After a failure none is begun, and those in progress end before it throws. */
export async function forEachFew<Item>(items: Item[], work: (item: Item, at: number) => Promise<void>): Promise<void> {
  const queue = items.entries();
  const failures: unknown[] = [];
  async function worker(): Promise<void> {
    for (const [at, item] of queue) {
      if (failures.length > 0) return;
      await work(item, at).catch((error) => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, worker));
  if (failures.length > 0) throw failures[0];
}
