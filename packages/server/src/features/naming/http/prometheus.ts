import { metadataEntries, type ServiceKey, serviceName } from "@muster/core";
import type { FastifyInstance } from "fastify";
import type { Naming } from "../naming.ts";

/** Prometheus rejects a whole answer over one bad label name, and acts on those that begin with two underscores. */
function labelName(key: string): string {
  return key
    .replace(/\W/g, "_")
    .replace(/^_+/, "_")
    .replace(/^(?=\d|$)/, "_");
}

/** Prometheus's HTTP service discovery: one target per instance, unhealthy and disabled ones too. */
export function addPrometheus(app: FastifyInstance, { node, services }: Naming): void {
  function targetsOf(service: ServiceKey) {
    const { namespace, group, name } = serviceName(service);
    return node.index.list(service).map(({ ip, port, cluster, healthy, metadata }) => ({
      targets: [`${ip.includes(":") && !ip.startsWith("[") ? `[${ip}]` : ip}:${port}`],
      labels: {
        ...Object.fromEntries(metadataEntries(metadata).map(([key, value]) => [labelName(key), value])),
        __meta_clusterName: cluster,
        __meta_namespace: namespace,
        __meta_group: group,
        __meta_service: name,
        __meta_healthy: String(healthy),
      },
    }));
  }

  for (const path of ["", "/namespaceId/:namespace", "/namespaceId/:namespace/service/*"]) {
    app.get<{ Params: { namespace?: string; "*"?: string } }>(
      `/nacos/prometheus${path}`,
      async ({ params, access }) => {
        const isNamed = (service: ServiceKey) => params["*"] === undefined || serviceName(service).name === params["*"];
        return services.keys(params.namespace, access).filter(isNamed).flatMap(targetsOf);
      },
    );
  }
}
