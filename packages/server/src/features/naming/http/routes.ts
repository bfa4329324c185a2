import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import type { Auth } from "../../../access/auth.ts";
import type { Naming } from "../naming.ts";
import { createClientCalls } from "./clients.ts";
import { createInstanceCalls } from "./instances.ts";
import { createOperatorCalls } from "./operator.ts";
import { addPrometheus } from "./prometheus.ts";
import { recordRefusedCalls } from "./refused-calls.ts";
import { createServiceCalls } from "./services.ts";
import { addNamingV1 } from "./v1.ts";
import { addNamingV2 } from "./v2.ts";
import { addNamingV3 } from "./v3.ts";

export type NamingCalls = ReturnType<typeof createCalls>;

const createCalls = (naming: Naming, auth: Auth) => ({
  instances: createInstanceCalls(naming),
  services: createServiceCalls(naming),
  operator: createOperatorCalls(naming, auth),
  clients: createClientCalls(naming),
});

export function addNamingRoutes(app: FastifyInstance, naming: Naming, auth: Auth, log: Logger): void {
  const calls = createCalls(naming, auth);
  recordRefusedCalls(app, naming.refusals);
  addNamingV1(app, calls);
  addNamingV2(app, calls, log);
  addNamingV3(app, calls, log);
  addPrometheus(app, naming);
}
