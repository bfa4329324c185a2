import type { Parts } from "../../../feature.ts";
import type { Naming } from "../naming.ts";
import { clientEndpoints } from "./clients.ts";
import { instanceEndpoints } from "./instances.ts";
import { operatorEndpoints } from "./operator.ts";
import { serviceEndpoints } from "./services.ts";

export type Endpoints = ReturnType<typeof createEndpoints>;

/** What the three versions of Nacos's naming API share. They differ only in their paths and forms. */
export const createEndpoints = (parts: Parts, naming: Naming) => ({
  instances: instanceEndpoints(parts.node, naming),
  services: serviceEndpoints(parts.node, naming),
  operator: operatorEndpoints(parts, naming),
  clients: clientEndpoints(naming),
});
