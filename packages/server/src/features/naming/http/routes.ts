import type { Parts } from "../../../feature.ts";
import type { Route } from "../../../ports/http/route.ts";
import type { Naming } from "../naming.ts";
import { createEndpoints } from "./endpoints.ts";
import { musterRoutes } from "./muster.ts";
import { prometheusRoutes } from "./prometheus.ts";
import { v1Routes } from "./v1.ts";
import { v2Routes } from "./v2.ts";
import { v3Routes } from "./v3.ts";

export function namingRoutes(parts: Parts, naming: Naming): Route[] {
  const endpoints = createEndpoints(parts, naming);
  return [
    ...v1Routes(endpoints),
    ...v2Routes(endpoints),
    ...v3Routes(endpoints),
    ...musterRoutes(naming),
    ...prometheusRoutes(parts.node, naming),
  ];
}
