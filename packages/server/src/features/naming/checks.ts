// The rules for instances and metadata that a schema cannot state.
import { beatTiming, type Instance, metadataEntries } from "@muster/core";
import { illegalParam } from "../../nacos/params.ts";
import { type Limits, limitText } from "../../options.ts";
import { NamingError } from "./errors.ts";

/** Refuses times under which the instance would expire between two beats. */
export function checkBeatTiming(instance: Instance): void {
  const { intervalMs, unhealthyAfterMs, removeAfterMs } = beatTiming(instance);
  if (unhealthyAfterMs >= intervalMs && removeAfterMs >= intervalMs) return;
  const times = `'heart beat timeout' (${unhealthyAfterMs} ms) or 'ip delete timeout' (${removeAfterMs} ms)`;
  throw new NamingError("beat-timing", `Instance 'heart beat interval' (${intervalMs} ms) may not exceed ${times}.`);
}

export function checkMetadata({ metadata }: { metadata: string }, limits: Limits): void {
  // The text is longer than its keys and values, so nearly all pass without being parsed.
  const length = metadata.length > limits.maxMetadataLength ? metadataEntries(metadata).flat().join("").length : 0;
  if (length <= limits.maxMetadataLength) return;
  throw illegalParam("metadata", `is ${length} characters long; ${limitText(limits, "maxMetadataLength")}`);
}
