// Reads the parameters of Nacos's HTTP naming routes.

import {
  type Address,
  ApiError,
  type Instance,
  instanceAt,
  type Override,
  type ServiceName,
  serviceKey,
} from "@muster/core";
import { names } from "@muster/protocol";
import { z } from "zod";
import { ofService } from "../../../access/access.ts";
import { detached, parse } from "../../../nacos/params.ts";
import { splitGroupedName } from "../../../nacos/service-names.ts";
import { accessOf, flag, numeric, type Params } from "../../../ports/http/call.ts";

const WEIGHT_RULE = "must be a number from 0 to 10000";
const weight = numeric(z.number(WEIGHT_RULE).min(0, WEIGHT_RULE).max(10_000, WEIGHT_RULE));
const address = { ip: names.ip, port: numeric(names.port), clusterName: names.clusterName };

const Service = z.object({
  namespaceId: names.namespaceId,
  groupName: names.groupName,
  serviceName: names.serviceName,
});
const AddressFields = z.object(address);
const Fields = z.object({
  weight: weight.default(1),
  healthy: flag(true),
  enabled: flag(true),
  metadata: names.metadata,
});
const Metadata = z.object({ metadata: names.metadata });
const Addresses = z.object({ instances: z.array(AddressFields, "must be a JSON list") });
const Ephemeral = z.object({ ephemeral: flag(true) });
const Beat = z.object({ weight: weight.nullish(), metadata: names.metadata });

/** Every request's service is named through here, so none escapes its permission. `a@@b` brings its own group. */
export function readService(params: Params): ServiceName & { key: string } {
  const { namespaceId, groupName, serviceName } = params;
  const { group = groupName, name = serviceName } = splitGroupedName(serviceName) ?? {};
  const parsed = parse(Service, { namespaceId, groupName: group, serviceName: name });
  const service = { namespace: parsed.namespaceId, group: parsed.groupName, name: parsed.serviceName };
  accessOf(params).require(ofService(service));
  return { ...service, key: serviceKey(service) };
}

export function isEphemeral(params: Params): boolean {
  return parse(Ephemeral, params).ephemeral;
}

/** An instance with nothing set but its address. */
export function readAddress(params: Record<string, unknown>): Instance {
  const { ip, port, clusterName } = parse(AddressFields, {
    ...params,
    clusterName: params.clusterName ?? params.cluster,
  });
  return instanceAt({ ip: detached(ip), port, cluster: detached(clusterName) });
}

export function readJson(name: string, text: string, shape: "object" | "list" = "object"): Record<string, unknown> {
  try {
    if (text.startsWith(shape === "object" ? "{" : "[")) return JSON.parse(text);
  } catch {
    // Refused below, like any other text of the wrong shape.
  }
  throw new ApiError("invalid_argument", `Param '${name}' is illegal, it is not a valid JSON ${shape}.`);
}

/** Nacos takes a list that it cannot parse to mean every instance. Here that is refused. */
export function readAddresses(text: string): Address[] {
  const { instances } = parse(Addresses, { instances: readJson("instances", text, "list") });
  return instances.map(({ ip, port, clusterName }) => ({ ip, port, cluster: clusterName }));
}

/** A JSON object, or `k=v,k2=v2`. */
function metadataObject(text: string | undefined): unknown {
  if (text === undefined) return undefined;
  if (text.startsWith("{")) return readJson("metadata", text);
  const pairs = text.split(",").flatMap((pair) => (pair.trim() ? [/^([^=]+)=(.*)$/s.exec(pair)] : []));
  if (pairs.includes(null)) {
    throw new ApiError("invalid_argument", "Param 'metadata' is illegal, it must be a JSON object or k=v,k2=v2.");
  }
  return Object.fromEntries(pairs.map((pair) => [pair?.[1]?.trim(), pair?.[2]?.trim()]));
}

export function readInstance(params: Params): Instance {
  const fields = { ...params, enabled: params.enabled ?? params.enable, metadata: metadataObject(params.metadata) };
  return { ...readAddress(params), ...parse(Fields, fields) };
}

export function readMetadata(params: Params): string {
  return parse(Metadata, { metadata: metadataObject(params.metadata) }).metadata;
}

export function readRequiredMetadata(params: Params): string {
  if (params.metadata === undefined) throw new ApiError("invalid_argument", "Param 'metadata' is required.");
  return readMetadata(params);
}

/** Only those of an override's fields that the call names. */
export function readGivenFields(params: Params): Partial<Override> {
  const { enabled, weight, metadata } = readInstance(params);
  return {
    ...((params.enabled ?? params.enable) && { enabled }),
    ...(params.weight && { weight }),
    ...(params.metadata && { metadata }),
  };
}

/** A full beat describes its instance, and its address wins over the parameters'. */
export function readFullBeat(text: string, params: Params): Instance {
  const beat = readJson("beat", text);
  const { weight, metadata } = parse(Beat, beat);
  const clusterName = beat.cluster || params.clusterName;
  const address = readAddress({ ip: beat.ip ?? params.ip, port: beat.port ?? params.port, clusterName });
  return { ...address, weight: weight ?? 0, metadata };
}
