// The service, cluster and catalog routes' work, from parameters to an answer, for all three API versions.

import { ApiError, serviceName } from "@muster/core";
import { names } from "@muster/protocol";
import { z } from "zod";
import { wildcard } from "../../../lib/wildcard.ts";
import { pageOf, readPaging } from "../../../nacos/paging.ts";
import { parse } from "../../../nacos/params.ts";
import { groupedName } from "../../../nacos/service-names.ts";
import { accessOf, flag, numeric, type Params, requiredFlag } from "../../../ports/http/call.ts";
import type { Naming } from "../naming.ts";
import type { ServiceFields, Services } from "../services.ts";
import { HealthChecker } from "../settings.ts";
import { hostObjects } from "./instances.ts";
import { readJson, readMetadata, readService } from "./params.ts";

export type Described = ReturnType<Services["describe"]>;

export const SELECTOR = { type: "none", contextType: "NONE" };
export const CHECKERS = Object.fromEntries(
  ["TCP", "HTTP", "NONE"].map((type) => [type, HealthChecker.parse({ type })]),
);

const THRESHOLD_RULE = "must be a number from 0 to 1";
const Fields = z.object({
  protectThreshold: numeric(z.number(THRESHOLD_RULE).min(0, THRESHOLD_RULE).max(1, THRESHOLD_RULE)).default(0),
  selector: z.object({ type: z.literal("none", 'must be "none", the only selector here') }).optional(),
  ephemeral: flag(false),
  keepWhenEmpty: requiredFlag.optional(),
});
const Cluster = z.object({
  clusterName: names.clusterName,
  checkPort: numeric(names.port),
  useInstancePort4Check: requiredFlag,
  healthChecker: HealthChecker,
});
const Group = z.object({ namespaceId: names.namespaceId, groupName: names.groupName });
const Catalog = z.object({
  namespaceId: names.namespaceId,
  hasIpCount: flag(false),
  ignoreEmptyService: flag(false),
  withInstances: flag(false),
});

function readFields(params: Params): ServiceFields & { ephemeral: boolean } {
  const selector = params.selector && readJson("selector", params.selector);
  const { protectThreshold, ephemeral, keepWhenEmpty } = parse(Fields, { ...params, selector });
  return { protectThreshold, ephemeral, keepWhenEmpty, metadata: readMetadata(params) };
}

export function createServiceCalls({ node: { index }, services }: Naming) {
  return {
    describe: (params: Params): Described => services.describe(readService(params).key),
    remove: (params: Params) => services.remove(readService(params).key),

    create(params: Params): Promise<void> {
      const { ephemeral, ...fields } = readFields(params);
      return services.create(readService(params).key, fields, ephemeral);
    },

    update(params: Params): Promise<unknown> {
      const { protectThreshold, metadata } = readFields(params);
      return services.update(readService(params).key, { protectThreshold, metadata });
    },

    updateCluster(params: Params): Promise<unknown> {
      const { key } = readService(params);
      const missing = ["clusterName", "healthChecker"].find((name) => params[name] === undefined);
      if (missing) throw new ApiError("invalid_argument", `Param '${missing}' is required.`);
      const given = Object.entries(readJson("healthChecker", params.healthChecker ?? "") as object);
      const healthChecker = Object.fromEntries(
        given.flatMap(([name, value]) =>
          value === null ? [] : [[name, name === "type" ? String(value).toUpperCase() : value]],
        ),
      );
      const {
        clusterName: name,
        checkPort,
        useInstancePort4Check: useInstancePort,
        healthChecker: checker,
      } = parse(Cluster, { ...params, healthChecker });
      return services.updateCluster(key, { name, checker, checkPort, useInstancePort, metadata: readMetadata(params) });
    },

    /** One group's bare names. */
    names(params: Params, defaultSize?: number) {
      const { namespaceId, groupName } = parse(Group, params);
      return services.names(namespaceId, groupName, readPaging(params, defaultSize), accessOf(params));
    },

    /** A namespace's services whose name and group contain the given text. `*` stands for any. */
    catalog(params: Params, defaultSize?: number) {
      const { namespaceId, hasIpCount, ignoreEmptyService, withInstances } = parse(Catalog, params);
      const paging = readPaging(params, defaultSize);
      const keys = services.keys(namespaceId, accessOf(params)).filter((key) => {
        const { group, name } = serviceName(key);
        const isNamed = contains(name, params.serviceNameParam) && contains(group, params.groupNameParam);
        return isNamed && (!(hasIpCount || ignoreEmptyService) || index.list(key).length > 0);
      });
      return { count: keys.length, paging, withInstances, page: pageOf(keys, paging).map(services.describe) };
    },

    /** `group@@name` by namespace. */
    groupedNames(params: Params) {
      const namespace = params.namespaceId && parse(Group, params).namespaceId;
      const byNamespace = new Map<string, string[]>();
      let count = 0;
      for (const service of services.keys(namespace, accessOf(params)).map(serviceName)) {
        if (!contains(groupedName(service), params.expr?.replace(/\.\*/g, "*"))) continue;
        const listed = byNamespace.get(service.namespace) ?? [];
        byNamespace.set(service.namespace, listed);
        listed.push(groupedName(service));
        count++;
      }
      return { services: Object.fromEntries(byNamespace), count };
    },
  };
}

/** Nacos takes a regular expression here. One from a caller could stall the node, so only `*` is special. */
const contains = (text: string, pattern = "") => wildcard(`*${pattern}*`)(text);

export function hostsIn(service: Described, cluster: string): unknown[] {
  const instances = service.instances.filter((one) => one.cluster === cluster);
  return hostObjects(instances, service);
}

export function serviceView({ name, group, clusters, instances, protectThreshold }: Described) {
  const healthy = instances.filter((instance) => instance.healthy).length;
  return {
    name,
    groupName: group,
    clusterCount: clusters.length,
    ipCount: instances.length,
    healthyInstanceCount: healthy,
    triggerFlag: String(healthy / instances.length <= protectThreshold),
  };
}
