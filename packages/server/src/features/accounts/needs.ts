import { levelOf } from "../../access/endpoint.ts";
import type { Parts } from "../../feature.ts";
import { operatorRoute } from "../../operator-route.ts";

/** Lists what each feature's routes and requests say that they need. */
export const permissionsRoute = (features: Parts["features"]) =>
  operatorRoute("permissions", {
    need: "admin",
    audit: false,
    handle: () => ({
      routes: features()
        .flatMap(({ routes = [] }) => routes)
        .flatMap((one) => [one.method].flat().map((method) => ({ method, route: one.path, need: levelOf(one) }))),
      requests: features()
        .flatMap(({ requests = [] }) => requests)
        .map((one) => ({ type: one.type, need: levelOf(one) })),
    }),
  });
