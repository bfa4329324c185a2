import { ApiError } from "@muster/core";
import type { FastifyInstance } from "fastify";
import { ResultError } from "../../../nacos/envelope.ts";
import { splitGroupedName } from "../../../nacos/service-names.ts";
import { addressOf, trimmedParams } from "../../../ports/http/call.ts";
import type { Attempt, Refusals } from "../refused-calls.ts";

const INSTANCE_ROUTE = /^\/nacos\/.*\/ns\/instance(\/beat|\/partial)?$/;
const ACTIONS: Record<string, Attempt["action"]> = {
  POST: "Registration",
  DELETE: "Deregistration",
  PUT: "Change",
  PATCH: "Change",
};

/** Puts refused writes of instances into the timeline, wherever on their way they were refused. */
export function recordRefusedCalls(app: FastifyInstance, refusals: Refusals): void {
  app.addHook("onError", (request, _reply, error, done) => {
    const { url = "" } = request.routeOptions;
    const action = url.endsWith("/beat") ? "Beat" : ACTIONS[request.method];
    // The words of an unexpected error are for the log alone.
    const isRefusal = error instanceof ApiError || error instanceof ResultError || (error.statusCode ?? 500) < 500;
    if (action && isRefusal && INSTANCE_ROUTE.test(url)) {
      refusals.record({ user: request.user, ip: addressOf(request) }, error.message, () => {
        const params = trimmedParams(request);
        const { group = params.groupName, name: service = params.serviceName } =
          splitGroupedName(params.serviceName) ?? {};
        return { action, namespace: params.namespaceId, group, service, instances: [params] };
      });
    }
    done();
  });
}
