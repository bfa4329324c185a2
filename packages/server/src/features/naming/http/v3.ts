import { type ServiceKey, serviceName } from "@muster/core";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { z } from "zod";
import { envelope } from "../../../nacos/envelope.ts";
import { pageJson, pageOf, readPaging } from "../../../nacos/paging.ts";
import { parse } from "../../../nacos/params.ts";
import { flag } from "../../../ports/http/call.ts";
import type { Published, Subscriber } from "../client-views.ts";
import { BEAT_CODES, hostObjects } from "./instances.ts";
import { NO_LOG_LEVELS } from "./operator.ts";
import { readService } from "./params.ts";
import { INSTANCE_NOT_FOUND, namingRoutes, serviceDetail } from "./results.ts";
import type { NamingCalls } from "./routes.ts";
import { CHECKERS, type Described, SELECTOR, serviceView } from "./services.ts";

const PAGE_SIZE = 100;
const Beat = z.object({ heartBeat: flag(false) });

function names(service: ServiceKey) {
  const { namespace, group, name } = serviceName(service);
  return { namespaceId: namespace, groupName: group, serviceName: name };
}

function detail(service: Described, withHosts = false) {
  return { namespaceId: service.namespace, ...serviceDetail(service, withHosts) };
}

const publisherInfo = ({ clientId, instance: { ip, port, cluster } }: Published) => ({
  clientId,
  ip,
  port,
  clusterName: cluster,
});
const subscriberInfo = ({ clientId, app, agent, ip }: Subscriber) => ({ clientId, appName: app, agent, address: ip });

function addClientRoutes(app: FastifyInstance, { instances }: NamingCalls, log: Logger): void {
  const { route, write, bare } = namingRoutes(app, "/nacos/v3/client/ns", log);
  bare("POST", "/instance", async (params) => {
    if (!parse(Beat, params).heartBeat) return instances.register(params).then(() => envelope("ok"));
    const { code } = await instances.beat({ ...params, beat: undefined });
    return code === BEAT_CODES.ok ? envelope("ok") : { ...INSTANCE_NOT_FOUND, data: null };
  });
  write("DELETE", "/instance", instances.deregister);
  route("GET", "/instance/list", (params, request) => {
    const query = { ...params, clusters: params.clusterName ?? "DEFAULT", healthyOnly: undefined, udpPort: undefined };
    return JSON.parse(instances.list(query, request)).hosts;
  });
}

export function addNamingV3(app: FastifyInstance, calls: NamingCalls, log: Logger): void {
  const { instances, services, operator, clients } = calls;
  const { route, write } = namingRoutes(app, "/nacos/v3/admin/ns", log);
  addClientRoutes(app, calls, log);

  write("POST", "/instance", instances.register);
  write("DELETE", "/instance", instances.deregister);
  write("PUT", "/instance", instances.update);
  write("PUT", "/instance/partial", instances.patch);
  route("GET", "/instance", (params) => {
    const { service, instance } = instances.find(params);
    return hostObjects([instance], service)[0];
  });
  route("GET", "/instance/list", instances.select);
  route("PUT", "/instance/metadata/batch", instances.addMetadata);
  route("DELETE", "/instance/metadata/batch", instances.removeMetadata);

  write("POST", "/service", services.create);
  write("PUT", "/service", services.update);
  write("DELETE", "/service", services.remove);
  route("GET", "/service", (params) => detail(services.describe(params)));
  route("GET", "/service/list", (params) => {
    const found = services.catalog(params, PAGE_SIZE);
    return pageJson({ total: found.count, items: found.page }, found.paging, (service) =>
      found.withInstances ? detail(service, true) : serviceView(service),
    );
  });
  route("GET", "/service/subscribers", async (params) => {
    const { subscribers, ...rest } = await clients.subscribers(params);
    const paging = readPaging(params, PAGE_SIZE);
    const service = names(readService(params).key);
    const page = pageJson(
      { total: subscribers.length, items: pageOf(subscribers, paging) },
      paging,
      ({ ip, port, agent, app }) => ({
        ...service,
        ip,
        port,
        agent,
        appName: app,
        address: `${ip}:${port}`,
      }),
    );
    return { ...page, ...rest };
  });
  route("GET", "/service/selector/types", () => [SELECTOR.type]);
  write("PUT", "/cluster", services.updateCluster);
  write("PUT", "/health/instance", instances.setHealth);
  route("GET", "/health/checkers", () => CHECKERS);

  route("GET", "/client", clients.summary);
  route("GET", "/client/list", clients.ids);
  route("GET", "/client/publish/list", (params) =>
    clients.publishedBy(params).map((one) => ({ ...names(one.service), publisherInfo: publisherInfo(one) })),
  );
  route("GET", "/client/subscribe/list", (params) =>
    clients
      .subscribedBy(params)
      .map(({ service, subscriber }) => ({ ...names(service), subscriberInfo: subscriberInfo(subscriber) })),
  );
  route("GET", "/client/service/publisher/list", (params) => clients.publishersAt(params).map(publisherInfo));
  route("GET", "/client/service/subscriber/list", async (params) =>
    (await clients.subscribersAt(params)).map(subscriberInfo),
  );
  route("GET", "/client/distro", operator.responsible);

  route("GET", "/ops/metrics", operator.metrics);
  route("GET", "/ops/switches", operator.switches);
  write("PUT", "/ops/switches", operator.setSwitch);
  route("PUT", "/ops/log", NO_LOG_LEVELS);
}
