export interface Figure {
  label: string;
  value: number;
  unit: string;
  /** Missing a target is marked, but fails nothing: speed depends on the machine. */
  target?: { atMost: number } | { atLeast: number };
}

export interface Scenario {
  name: string;
  description: string;
  /** Starts and stops its own cluster. Throws if an answer is wrong. */
  run(): Promise<Figure[]>;
}

/** By nearest rank, so the result is always one of the samples. */
export function percentile(samples: number[], percent: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil((percent * samples.length) / 100) - 1];
  if (value === undefined) throw new Error(`There is no percentile ${percent} of ${samples.length} samples.`);
  return value;
}
