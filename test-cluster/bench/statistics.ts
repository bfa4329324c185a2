/** By nearest rank, so the result is always one of the samples. */
export function percentile(samples: number[], percent: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil((percent * samples.length) / 100) - 1];
  if (value === undefined) throw new Error(`There is no percentile ${percent} of ${samples.length} samples.`);
  return value;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export function median(samples: number[]): number {
  const negated = samples.map((value) => -value);
  return (percentile(samples, 50) - percentile(negated, 50)) / 2;
}

/** How far the least-squares line through evenly spaced samples rises from the first to the last. */
export function rise(samples: number[]): number {
  const offsets = samples.map((_, at) => at - (samples.length - 1) / 2);
  const slope = sum(samples.map((value, at) => value * (offsets[at] ?? 0))) / sum(offsets.map((at) => at * at));
  return slope * (samples.length - 1);
}

const STEADY_SAMPLES = 2;
const STEADY_WITHIN = 0.95;

/** Whether a cost has stopped falling: the last samples are no real gain on the best before them. */
export function isSteady(costs: number[]): boolean {
  const earlier = costs.slice(0, -STEADY_SAMPLES);
  return Math.min(...costs.slice(-STEADY_SAMPLES)) > STEADY_WITHIN * Math.min(...earlier);
}
