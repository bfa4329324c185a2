import { type ServiceKey, serviceName } from "@muster/core";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { ResultError } from "../../../nacos/envelope.ts";
import { pageOf, readPaging } from "../../../nacos/paging.ts";
import type { Params } from "../../../ports/http/call.ts";
import { NamingRefusal } from "../errors.ts";
import { INSTANCE_ERROR, namingRoutes, serviceDetail } from "./results.ts";
import type { NamingCalls } from "./routes.ts";

function names(service: ServiceKey) {
  const { namespace, group, name } = serviceName(service);
  return { namespace, group, serviceName: name };
}

export function addNamingV2(
  app: FastifyInstance,
  { instances, services, operator, clients }: NamingCalls,
  log: Logger,
): void {
  const { route, write, bare } = namingRoutes(app, "/nacos/v2/ns", log);

  write("POST", "/instance", instances.register);
  write("DELETE", "/instance", instances.deregister);
  write("PUT", "/instance", async (params) => {
    try {
      await instances.update(params);
    } catch (error) {
      throw error instanceof NamingRefusal ? new ResultError(400, INSTANCE_ERROR, error.message) : error;
    }
  });
  bare("PATCH", "/instance", (params) => instances.patch(params).then(() => "ok"));
  route("GET", "/instance", (params) => instances.detail(params, "serviceName"));
  bare("GET", "/instance/list", (params, request, reply) => {
    // Here `ip` and `port` name the UDP subscriber.
    const json = instances.list(
      { ...params, clusters: params.clusterName, clientIP: params.ip, udpPort: params.port },
      request,
    );
    reply.type("application/json");
    return `{"code":0,"message":"success","data":${json}}`;
  });
  bare("PUT", "/instance/beat", instances.beat);
  route("PUT", "/instance/metadata/batch", instances.addMetadata);
  route("DELETE", "/instance/metadata/batch", instances.removeMetadata);
  bare("GET", "/instance/statuses/*", (params, request) =>
    instances.statuses({ ...params, key: (request.params as Params)["*"] }),
  );

  write("POST", "/service", services.create);
  write("PUT", "/service", services.update);
  write("DELETE", "/service", services.remove);
  route("GET", "/service", (params) => {
    const service = services.describe(params);
    return { namespace: service.namespace, ...serviceDetail(service) };
  });
  route("GET", "/service/list", (params) => {
    const { count, names } = services.names(params, 20);
    return { count, services: names };
  });

  for (const path of ["/health", "/health/instance"]) write("PUT", path, instances.setHealth);
  route("GET", "/catalog/instances", (params) => {
    const all = instances.select(params);
    const page = pageOf(all, readPaging(params));
    return { ...(page.length > 0 && { instances: page }), count: all.length };
  });

  for (const base of ["/operator", "/ops"]) {
    route("GET", `${base}/metrics`, operator.metrics);
    route("GET", `${base}/switches`, operator.switches);
    write("PUT", `${base}/switches`, operator.setSwitch);
  }

  route("GET", "/client/list", clients.ids);
  route("GET", "/client", (params) => {
    const summary = clients.summary(params);
    // Nacos cuts this one out of the client's id, and leaves it as text.
    return summary.clientType === "ipPort" ? { ...summary, clientPort: String(summary.clientPort) } : summary;
  });
  route("GET", "/client/publish/list", (params) =>
    clients.publishedBy(params).map(({ service, instance: { ip, port, cluster } }) => ({
      ...names(service),
      registeredInstance: { ip, port, cluster },
    })),
  );
  route("GET", "/client/subscribe/list", (params) =>
    clients.subscribedBy(params).map(({ service, subscriber: { app, agent, ip } }) => ({
      ...names(service),
      subscriberInfo: { app, agent, addr: ip },
    })),
  );
  route("GET", "/client/service/publisher/list", (params) =>
    clients
      .publishersAt(params)
      .map(({ clientId, instance: { ip, port, cluster } }) => ({ clientId, ip, port, cluster })),
  );
  route("GET", "/client/service/subscriber/list", async (params) =>
    (await clients.subscribersAt(params)).map(({ clientId, ip, port }) => ({ clientId, ip, port })),
  );
}
