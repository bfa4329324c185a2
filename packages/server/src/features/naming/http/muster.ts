// The naming routes of Muster's own API.
import { ApiError, hostAndPort } from "@muster/core";
import { read, write } from "../../../access/endpoint.ts";
import { inputService, operatorRoute } from "../../../operator-route.ts";
import type { Route } from "../../../ports/http/route.ts";
import type { Naming } from "../naming.ts";

export function musterRoutes({ catalog, instances, overrides, subscribers }: Naming): Route[] {
  return [
    operatorRoute("services", {
      need: read({ find: ({ input }) => input, scopeOf: (_query, { input }) => ({ within: input.namespace }) }),
      handle: ({ input, access }) => catalog.rows(input, access),
    }),

    operatorRoute("instances", {
      need: read(inputService),
      handle: (_call, { key }) => ({ instances: instances.views(key) }),
    }),

    operatorRoute("changeInstance", {
      need: write(inputService),
      audit: true,
      async handle({ input: { ip, port, cluster, enabled, weight }, access, by }, service) {
        if (enabled === undefined && weight === undefined)
          throw new ApiError("invalid_argument", "Param 'enabled' or 'weight' is required.");
        const address = hostAndPort({ ip, port });
        const found = instances.require(
          service,
          cluster === undefined ? address : `${address} in cluster ${cluster}`,
          (one) => one.ip === ip && one.port === port && one.cluster === (cluster ?? one.cluster),
        );
        access.note(`instance ${address}`);
        await overrides.change(service.key, found, by, (held) => ({
          ...held,
          enabled: enabled ?? held.enabled,
          weight: weight ?? held.weight,
        }));
        return {};
      },
    }),

    operatorRoute("subscribers", {
      need: read(inputService),
      async handle(_call, { key }) {
        const { rows, unansweredMembers } = await subscribers.of([key]);
        return { subscribers: rows.map(([, view]) => view), unansweredMembers };
      },
    }),
  ];
}
