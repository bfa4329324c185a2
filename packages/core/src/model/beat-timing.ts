import type { Instance } from "./instance.ts";

export interface BeatTiming {
  readonly intervalMs: number;
  readonly unhealthyAfterMs: number;
  readonly removeAfterMs: number;
}

export const DEFAULT_BEAT_TIMING: BeatTiming = { intervalMs: 5_000, unhealthyAfterMs: 15_000, removeAfterMs: 30_000 };

/** An instance sets its own times through reserved metadata keys. As in Nacos, other text means the default. */
export function beatTiming({ metadata }: Pick<Instance, "metadata">): BeatTiming {
  if (!metadata.includes('"preserved.heart') && !metadata.includes('"preserved.ip')) return DEFAULT_BEAT_TIMING;
  const values: Record<string, string> = JSON.parse(metadata);
  const read = (key: string, fallback: number) =>
    /^\d{1,15}$/.test(values[key] ?? "") ? Number(values[key]) : fallback;
  return {
    intervalMs: read("preserved.heart.beat.interval", DEFAULT_BEAT_TIMING.intervalMs),
    unhealthyAfterMs: read("preserved.heart.beat.timeout", DEFAULT_BEAT_TIMING.unhealthyAfterMs),
    removeAfterMs: read("preserved.ip.delete.timeout", DEFAULT_BEAT_TIMING.removeAfterMs),
  };
}
