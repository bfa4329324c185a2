// The instance routes' work, from parameters to an answer. The three API versions differ only in how they wrap it.
import { ApiError, addressKey, type Instance, metadataEntries, metadataText } from "@muster/core";
import { names } from "@muster/protocol";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { parse } from "../../../nacos/params.ts";
import { hostJson, serviceInfoJson } from "../../../nacos/service-json.ts";
import { groupedName, instanceId } from "../../../nacos/service-names.ts";
import { addressOf, flag, numeric, type Params, requiredFlag, whoSent } from "../../../ports/http/call.ts";
import type { Naming } from "../naming.ts";
import {
  isEphemeral,
  readAddress,
  readAddresses,
  readFullBeat,
  readGivenFields,
  readInstance,
  readRequiredMetadata,
  readService,
} from "./params.ts";

export const BEAT_CODES = { ok: 10200, notFound: 20404 };

const List = z.object({
  clusters: names.clusterList,
  healthyOnly: flag(false),
  udpPort: numeric(names.port).default(0),
});
const Selection = z.object({ clusterName: names.clusterList, healthyOnly: flag(false), enabledOnly: flag(false) });
const Health = z.object({ healthy: requiredFlag });

export function hostObjects(instances: readonly Instance[], service: Parameters<typeof groupedName>[0]): unknown[] {
  return instances.map((instance) => JSON.parse(hostJson(instance, groupedName(service))));
}

export function createInstanceCalls({ node: { directory }, registry, services, overrides, udp, pollers }: Naming) {
  function find(params: Params) {
    const service = readService(params);
    const name = groupedName(service);
    const address = readAddress(params);
    const inCluster = directory.instances(service.key).filter(({ cluster }) => cluster === address.cluster);
    const instance = inCluster.find((one) => addressKey(one) === addressKey(address));
    if (!instance) directory.checkKnowsAll();
    if (inCluster.length === 0)
      throw new ApiError("not_found", `no ips found for cluster ${address.cluster} in service ${name}`);
    if (!instance) throw new ApiError("not_found", "no matched ip found!");
    return { service, instance };
  }

  async function editMetadata(params: Params, edit: (held: string, given: string) => string) {
    const { key } = readService(params);
    const given = readRequiredMetadata(params);
    const wanted =
      params.instances === undefined ? undefined : new Set(readAddresses(params.instances).map(addressKey));
    const kind = params.consistencyType?.toLowerCase();
    const kindOf = ({ persistent }: Instance) => (persistent ? "persist" : "ephemeral");
    const chosen = directory
      .instances(key)
      .filter((one) => (!wanted?.size || wanted.has(addressKey(one))) && (!kind || kind === kindOf(one)));
    const distinct = [...new Map(chosen.map((one) => [addressKey(one), one])).values()];
    await overrides.change(key, distinct, whoSent(params), (held) => ({
      ...held,
      metadata: edit(held.metadata, given),
    }));
    return { updated: distinct.map((one) => `${one.ip}:${one.port}:unknown:${one.cluster}:${kindOf(one)}`) };
  }

  return {
    find,
    register: (params: Params) =>
      registry.register(readService(params).key, readInstance(params), isEphemeral(params), whoSent(params)),
    deregister: (params: Params) =>
      registry.deregister(readService(params).key, readAddress(params), isEphemeral(params), whoSent(params)),

    /** Replaces the override, so a field that is left out takes its default. The instance need not exist. */
    update(params: Params): Promise<void> {
      const { key } = readService(params);
      const { enabled, weight, metadata, ...address } = readInstance(params);
      services.checkExists(key);
      return overrides.change(key, [address], whoSent(params), () => ({ enabled, weight, metadata }));
    },

    patch(params: Params): Promise<void> {
      const given = readGivenFields(params);
      const { service, instance } = find(params);
      return overrides.change(service.key, [instance], whoSent(params), (held) => ({ ...held, ...given }));
    },

    addMetadata: (params: Params) =>
      editMetadata(params, (held, given) => metadataText([held, given].flatMap(metadataEntries))),

    /** Only keys that an operator added can be removed. */
    removeMetadata: (params: Params) =>
      editMetadata(params, (held, given) => {
        const removed = new Map(metadataEntries(given));
        return metadataText(metadataEntries(held).filter(([name]) => !removed.has(name)));
      }),

    async beat(params: Params) {
      const instance = params.beat ? readFullBeat(params.beat, params) : readAddress(params);
      const { found, intervalMs } = await registry.beat(readService(params).key, instance, params.beat !== undefined);
      return {
        clientBeatInterval: intervalMs,
        code: found ? BEAT_CODES.ok : BEAT_CODES.notFound,
        lightBeatEnabled: true,
      };
    },

    /** `serviceField` is the version's name for the service. */
    detail(params: Params, serviceField: "service" | "serviceName") {
      const { service, instance } = find(params);
      const name = groupedName(service);
      const { ip, port, cluster: clusterName, weight, healthy } = instance;
      const metadata: unknown = JSON.parse(instance.metadata);
      return {
        [serviceField]: name,
        ip,
        port,
        clusterName,
        weight,
        healthy,
        instanceId: instanceId(instance, name),
        metadata,
      };
    },

    /** The ServiceInfo as JSON text. A call that names a UDP port also subscribes. */
    list(params: Params, request: FastifyRequest): string {
      const { headers } = request;
      const { key } = readService(params);
      const { udpPort, ...filter } = parse(List, params);
      const agent = String(headers["user-agent"] || headers["client-version"] || "");
      const poll = { sourceIp: addressOf(request), clientIp: params.clientIP, udpPort, agent, app: params.app ?? "" };
      if (!udp.polled(key, filter.clusters, poll)) pollers.polled(key, filter.clusters, poll);
      return serviceInfoJson(directory.query(key, filter), "grouped");
    },

    /** What an operator sees: the true health, and disabled instances too unless `enabledOnly`. */
    select(params: Params): unknown[] {
      const service = readService(params);
      const { clusterName, healthyOnly, enabledOnly } = parse(Selection, params);
      const clusters = clusterName.split(",").flatMap((name) => name.trim() || []);
      const isWanted = ({ cluster, healthy, enabled }: Instance) =>
        (clusters.length === 0 || clusters.includes(cluster)) && (healthy || !healthyOnly) && (enabled || !enabledOnly);
      const found = directory.instances(service.key).filter(isWanted);
      if (found.length === 0) directory.checkKnowsAll();
      return hostObjects(found, service);
    },

    /** `key` is `[namespace##]group@@name`. */
    statuses(params: Params) {
      const [, namespaceId, serviceName] = /^(?:([\w-]*)##)?(.*)$/s.exec(params.key ?? "") ?? [];
      if (!serviceName) throw new ApiError("invalid_argument", "Param 'key' is required.");
      const instances = directory.instances(readService({ ...params, namespaceId, serviceName }).key);
      return { ips: instances.map(({ ip, port, healthy }) => `${ip}:${port}_${healthy}`) };
    },

    setHealth(params: Params): Promise<void> {
      const { healthy } = parse(Health, { healthy: params.healthy ?? params.valid });
      return registry.setHealth(readService(params).key, readAddress(params), healthy, whoSent(params));
    },
  };
}
