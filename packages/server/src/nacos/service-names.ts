import { ApiError, beatTiming, type Instance, metadataEntries, type ServiceName } from "@muster/core";
import type { WireInstance } from "@muster/protocol";
import { type Limits, limitText } from "../ports/limits.ts";

export function groupedName({ group, name }: ServiceName): string {
  return `${group}@@${name}`;
}

/** The two parts of `group@@name`, and nothing for a bare name. */
export function splitGroupedName(text = ""): { group: string; name: string } | undefined {
  const at = text.indexOf("@@");
  return at < 0 ? undefined : { group: text.slice(0, at), name: text.slice(at + 2) };
}

export function instanceId(instance: Instance, service: string): string {
  return instance.id || `${instance.ip}#${instance.port}#${instance.cluster}#${service}`;
}

export function toInstance(wire: WireInstance, service: ServiceName): Instance {
  const { ip, port, clusterName: cluster, weight, healthy, enabled, metadata } = wire;
  const prefix = `${ip}#${port}#${cluster}#`;
  const id = wire.instanceId || (wire.serviceName && prefix + wire.serviceName);
  // The usual id is derived when a list is encoded, and so takes no memory.
  return { ip, port, cluster, id: id === prefix + groupedName(service) ? "" : id, weight, healthy, enabled, metadata };
}

/** Refuses times under which the instance would expire between two beats. */
export function checkBeatTiming(instance: Instance): void {
  const { intervalMs, unhealthyAfterMs, removeAfterMs } = beatTiming(instance);
  if (unhealthyAfterMs >= intervalMs && removeAfterMs >= intervalMs) return;
  const times = `'heart beat timeout' (${unhealthyAfterMs} ms) or 'ip delete timeout' (${removeAfterMs} ms)`;
  throw new ApiError("invalid_argument", `Instance 'heart beat interval' (${intervalMs} ms) may not exceed ${times}.`);
}

export function checkMetadata({ metadata }: { metadata: string }, limits: Limits): void {
  // The text is longer than its keys and values, so nearly all pass without being parsed.
  const length = metadata.length > limits.maxMetadataLength ? metadataEntries(metadata).flat().join("").length : 0;
  if (length <= limits.maxMetadataLength) return;
  throw new ApiError(
    "invalid_argument",
    `Param 'metadata' is illegal, it is ${length} characters long; ${limitText(limits, "maxMetadataLength")}.`,
  );
}
