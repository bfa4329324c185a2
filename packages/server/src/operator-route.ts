import { ApiError, type ServiceKey, serviceKey } from "@muster/core";
import { names } from "@muster/protocol";
import { type AnswerOf, type ParamsOf, type Route, type RouteName, routes } from "@muster/protocol/operator-api";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { ofService } from "./access/access.ts";
import { splitGroupedName } from "./nacos/service-names.ts";
import { type Params, trimmedParams } from "./ports/http/call.ts";

/** A route that names a service also gets its key, once the caller's permission for it has been checked. */
export type Given<Name extends RouteName> = ParamsOf<Name> &
  (ParamsOf<Name> extends { service: string } ? { key: ServiceKey } : unknown);

type Handle<Name extends RouteName> = (
  params: Given<Name>,
  request: FastifyRequest,
) => AnswerOf<Name> | Promise<AnswerOf<Name>>;

const NACOS_NAMES = Object.entries({
  tenant: "namespace",
  namespaceId: "namespace",
  groupName: "group",
  serviceName: "service",
  clusterName: "cluster",
});

function readParams({ params: schema }: Route, given: Params): Record<string, unknown> {
  // If Nacos's names were ignored, a change meant for one namespace or group would land in the default one.
  for (const [theirs, ours] of NACOS_NAMES) {
    if (ours in schema.shape && given[theirs] && given[theirs] !== given[ours])
      throw new ApiError("invalid_argument", `Param '${theirs}' is called '${ours}' on this route.`);
  }
  const grouped = "service" in schema.shape && splitGroupedName(given.service);
  const parsed = schema.safeParse(grouped ? { ...given, group: grouped.group, service: grouped.name } : given);
  if (parsed.success) return parsed.data;
  const field = String(parsed.error.issues[0]?.path[0]);
  const message = given[field] === undefined ? `Param '${field}' is required.` : names.describeIssue(parsed.error);
  throw new ApiError("invalid_argument", message);
}

/** Serves one route of the operator API. It also needs an entry in `access/needs.ts`. */
export function serveRoute<Name extends RouteName>(
  app: FastifyInstance,
  name: Name,
  handle: Handle<Name>,
  config: { whileNotServing?: true } = {},
): void {
  const route: Route = routes[name];
  app.route({
    method: route.method,
    url: route.path,
    config,
    async handler(request, reply) {
      const params = readParams(route, trimmedParams(request));
      if (typeof params.service === "string") {
        const service = { namespace: String(params.namespace), group: String(params.group), name: params.service };
        request.access.require(ofService(service));
        params.key = serviceKey(service);
      }
      reply.header("cache-control", "no-store");
      return handle(params as Given<Name>, request);
    },
  });
}
