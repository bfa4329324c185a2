import { type Node, type ServiceKey, serviceName } from "@muster/core";
import { createFuzzyWatch } from "../../nacos/fuzzy-watch.ts";
import type { GrpcRequest } from "../../ports/grpc/request.ts";
import type { Naming } from "./naming.ts";

const changedType = (exists: boolean) => (exists ? "ADD_SERVICE" : "DELETE_SERVICE");

/** Tells clients of the services that appear and disappear under their patterns. */
export function namingFuzzyWatch(node: Node, { catalog }: Naming): GrpcRequest {
  const watch = createFuzzyWatch(node, {
    module: "naming",
    typePrefix: "NamingFuzzyWatch",
    batchSize: 10,
    list: (namespace, access) => catalog.keys({ namespace }, access).map(serviceName),
    keyOf: (tenant, { group, name }) => `${tenant}@@${group}@@${name}`,
    syncContext: (serviceKey, exists) => ({ serviceKey, changedType: changedType(exists) }),
    changeFields: (serviceKey, exists) => ({
      serviceKey,
      changedType: changedType(exists),
      syncType: "FUZZY_WATCH_RESOURCE_CHANGED",
    }),
  });

  // A service can be empty between two records of one batch, so it is judged once the batch has been applied.
  const changed = new Set<ServiceKey>();
  function judge(): void {
    for (const service of changed) {
      const { namespace, ...named } = serviceName(service);
      watch.changed(namespace, named, node.index.exists(service));
    }
    changed.clear();
  }
  node.index.onChanged((service) => {
    if (watch.isIdle()) return;
    if (changed.size === 0) node.clock.after(0, judge);
    changed.add(service);
  });
  return watch.request;
}
