import { ApiError } from "@muster/core";
import type { FastifyInstance, FastifyRequest, HTTPMethods } from "fastify";
import { pageOf, readPaging } from "../../../nacos/paging.ts";
import { groupedName } from "../../../nacos/service-names.ts";
import { rest } from "../../../nacos/v1-forms.ts";
import { type Params, trimmedParams } from "../../../ports/http/call.ts";
import { NamingRefusal } from "../errors.ts";
import { NO_LOG_LEVELS, notHere } from "./operator.ts";
import { readService } from "./params.ts";
import type { NamingCalls } from "./routes.ts";
import { CHECKERS, type Described, hostsIn, SELECTOR, serviceView } from "./services.ts";

const BASE = "/nacos/v1/ns";
const ANY: HTTPMethods[] = ["GET", "POST", "PUT", "DELETE"];

function serviceJson({ namespace, group, name, protectThreshold, metadata, clusters }: Described) {
  return {
    namespaceId: namespace,
    groupName: group,
    name,
    protectThreshold,
    metadata: JSON.parse(metadata),
    selector: SELECTOR,
    clusters: clusters.map((one) => ({
      name: one.name,
      healthChecker: one.checker,
      metadata: JSON.parse(one.metadata),
    })),
  };
}

function catalogJson(service: Described) {
  const { namespaceId: _, clusters: __, ...fields } = serviceJson(service);
  const clusters = service.clusters.map(({ name, checker, checkPort, useInstancePort, metadata }) => ({
    serviceName: groupedName(service),
    name,
    healthChecker: checker,
    defaultPort: 80,
    defaultCheckPort: checkPort,
    useIPPort4Check: useInstancePort,
    metadata: JSON.parse(metadata),
  }));
  return { service: fields, clusters };
}

function withInstancesJson(service: Described) {
  const clusterMap = Object.fromEntries(service.clusters.map(({ name }) => [name, { hosts: hostsIn(service, name) }]));
  return { serviceName: service.name, groupName: service.group, metadata: JSON.parse(service.metadata), clusterMap };
}

export function addNamingV1(app: FastifyInstance, { instances, services, operator, clients }: NamingCalls): void {
  type Handle = (params: Params, request: FastifyRequest) => unknown;

  function route(method: HTTPMethods | HTTPMethods[], path: string, handle: Handle): void {
    app.route({ method, url: BASE + path, handler: async (request) => handle(trimmedParams(request), request) });
  }

  function write(method: HTTPMethods, path: string, handle: Handle): void {
    route(method, path, async (...call) => {
      await handle(...call);
      return "ok";
    });
  }

  /** The catalog answers 404 where the service routes answer 400. */
  function inCatalog(params: Params): Described {
    try {
      return services.describe(params);
    } catch (error) {
      throw error instanceof NamingRefusal ? new ApiError("not_found", error.message) : error;
    }
  }

  write("POST", "/instance", instances.register);
  write("DELETE", "/instance", instances.deregister);
  write("PUT", "/instance", instances.update);
  write("PATCH", "/instance", instances.patch);
  route("GET", "/instance", (params) => instances.detail(params, "service"));
  route("PUT", "/instance/beat", instances.beat);
  route("PUT", "/instance/metadata/batch", instances.addMetadata);
  route("DELETE", "/instance/metadata/batch", instances.removeMetadata);
  route(ANY, "/instance/statuses", instances.statuses);
  app.get(`${BASE}/instance/list`, (request, reply) => {
    const json = instances.list(trimmedParams(request), request);
    reply.type("application/json").send(json);
  });

  write("POST", "/service", (params) => services.create({ ...params, ephemeral: "false" }));
  write("PUT", "/service", (params) => {
    if (!params.protectThreshold) throw new ApiError("invalid_argument", "Param 'protectThreshold' is required.");
    return services.update(params);
  });
  write("DELETE", "/service", services.remove);
  route("GET", "/service", (params) => serviceJson(services.describe(params)));
  route("GET", "/service/list", (params) => {
    const { count, names } = services.names(params);
    return { count, doms: names };
  });
  route(ANY, "/service/names", (params) => {
    const found = services.groupedNames(params);
    // Nacos's key is the first one. Its documentation names the second.
    return { "META-INF/services": found.services, ...found };
  });
  route("GET", "/service/subscribers", async (params) => {
    const service = readService(params);
    const { subscribers, ...rest } = await clients.subscribers(params);
    const rows = pageOf(subscribers, readPaging(params, 1000)).map(({ ip, port, agent, app, clusters }) => {
      const names = { namespaceId: service.namespace, serviceName: groupedName(service), cluster: clusters };
      return { addrStr: `${ip}:${port}`, agent, app, ip, port, ...names };
    });
    return { subscribers: rows, count: subscribers.length, ...rest };
  });
  route("GET", "/service/selector/types", () => rest([SELECTOR.type]));
  write("PUT", "/cluster", services.updateCluster);

  for (const path of ["/health", "/health/instance"]) write("PUT", path, instances.setHealth);
  route("GET", "/health/checkers", () => CHECKERS);
  route(ANY, "/health/server", () => ({ msg: "Hello! I am Muster and healthy!" }));

  route("GET", "/catalog/services", (params) => {
    const { count, page, withInstances } = services.catalog(params);
    return withInstances ? page.map(withInstancesJson) : { count, serviceList: page.map(serviceView) };
  });
  route("GET", "/catalog/service", (params) => catalogJson(inCatalog(params)));
  route(ANY, "/catalog/instances", (params) => {
    const { clusterName } = params;
    if (!clusterName) throw new ApiError("invalid_argument", "Param 'clusterName' is required.");
    const paging = readPaging(params);
    if (!inCatalog(params).clusters.some(({ name }) => name === clusterName)) {
      throw new ApiError("not_found", `cluster ${clusterName} is not found!`);
    }
    const all = instances.select(params);
    return { list: pageOf(all, paging), count: all.length };
  });

  for (const base of ["/operator", "/ops"]) {
    route("GET", `${base}/metrics`, operator.metrics);
    route("GET", `${base}/distro/client`, operator.responsible);
    route("GET", `${base}/switches`, operator.switches);
    write("PUT", `${base}/switches`, operator.setSwitch);
    route("PUT", `${base}/log`, NO_LOG_LEVELS);
  }
  route(ANY, "/raft/*", notHere("Muster has no Raft. Its durable data is in an SQL database."));
  route([...ANY, "PATCH"], "/*", (_params, { method, url }) => {
    throw new ApiError("unimplemented", `no such api:${method}:${url.split("?")[0]}`);
  });
}
