export type Random = ReturnType<typeof createRandom>;

/** A Weyl sequence through an integer hash. Every choice in a run comes from here, so a seed replays it. */
export function createRandom(seed: number) {
  let state = Math.imul(seed, 0x2c1b3c6d);
  function next(): number {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }
  const pickIfAny = <T>(items: readonly T[]): T | undefined => items[Math.floor(next() * items.length)];
  return {
    chance: (probability: number) => next() < probability,
    between: (low: number, high: number) => low + next() * (high - low),
    pickIfAny,
    pick<T>(items: readonly T[]): T {
      if (items.length === 0) throw new Error("There is nothing to pick from.");
      return pickIfAny(items) as T;
    },
  };
}
