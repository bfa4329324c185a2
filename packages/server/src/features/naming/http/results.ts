// What the v2 and v3 naming routes share.
import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from "fastify";
import type { Logger } from "pino";
import { envelopedRoutes, RESULTS, type Result, ResultError } from "../../../nacos/envelope.ts";
import { type Params, trimmedParams } from "../../../ports/http/call.ts";
import { NamingRefusal, type Reason } from "../errors.ts";
import { type Described, hostsIn, SELECTOR } from "./services.ts";

type Handle = (params: Params, request: FastifyRequest, reply: FastifyReply) => unknown;

export const INSTANCE_ERROR = { code: 21004, message: "instance error" };
export const INSTANCE_NOT_FOUND = { code: 21003, message: "instance not found" };

const BY_REASON: Record<Reason, Result> = {
  "wrong-kind": RESULTS.serverError,
  "checker-running": RESULTS.serverError,
  "service-exists": { code: 21007, message: "service already exist" },
  "no-service": { code: 21008, message: "service not exist" },
  "service-in-use": { code: 21009, message: "service delete failure" },
};

const BY_FIELD: [RegExp, Result][] = [
  [/^Param 'weight' is illegal/, { code: 21001, message: "weight error" }],
  [/^Param 'selector[.']/, { code: 21006, message: "selector error" }],
  [/^Instance 'heart beat/, INSTANCE_ERROR],
];

function translate(error: Error): never {
  const result =
    error instanceof NamingRefusal ? BY_REASON[error.reason] : BY_FIELD.find(([form]) => form.test(error.message))?.[1];
  throw result ? new ResultError(400, result, error.message) : error;
}

/** `route` wraps what its handler returns, `write` answers "ok" in the wrapper, and `bare` wraps only errors. */
export function namingRoutes(app: FastifyInstance, base: string, log: Logger) {
  const routes = envelopedRoutes(app, base, log);
  const withParams = (add: typeof routes.route) => (method: HTTPMethods, path: string, handle: Handle) =>
    add(method, path, (request, reply) =>
      (async () => handle(trimmedParams(request), request, reply))().catch(translate),
    );
  const route = withParams(routes.route);
  const write: typeof route = (method, path, handle) =>
    route(method, path, async (...call) => {
      await handle(...call);
      return "ok";
    });
  return { route, write, bare: withParams(routes.bare) };
}

export function serviceDetail(service: Described, withHosts = false) {
  const { name, group, clusters, metadata, protectThreshold, ephemeral } = service;
  const entries = clusters.map((cluster) => [
    cluster.name,
    {
      clusterName: cluster.name,
      healthChecker: cluster.checker,
      healthyCheckPort: cluster.checkPort,
      useInstancePortForCheck: cluster.useInstancePort,
      metadata: JSON.parse(cluster.metadata),
      hosts: withHosts ? hostsIn(service, cluster.name) : null,
    },
  ]);
  const clusterMap = Object.fromEntries(entries);
  return {
    serviceName: name,
    groupName: group,
    clusterMap,
    metadata: JSON.parse(metadata),
    protectThreshold,
    selector: SELECTOR,
    ephemeral,
  };
}
