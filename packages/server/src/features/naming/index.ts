import type { Feature, Parts } from "../../feature.ts";
import { namingRequests } from "./grpc.ts";
import { namingRoutes } from "./http/routes.ts";
import { createNaming, type Naming } from "./naming.ts";

/** Services, instances and their subscribers. Other features are handed its operations. */
export function namingFeature(parts: Parts): Feature & Naming {
  const naming = createNaming(parts);
  // A UDP subscription does not know its user, and is made again within seconds.
  parts.auth.accounts.onRevoked(naming.udp.endAll);
  return {
    ...naming,
    routes: namingRoutes(parts, naming),
    requests: namingRequests(parts.node, naming),
    questions: naming.subscribers.questions,
    metrics({ gauge }) {
      const switches = Object.entries(naming.switches.values);
      gauge(
        "muster_switch_on",
        "0 if an operator has turned that switch off.",
        switches.map(([name, on]) => [{ switch: name }, on]),
      );
    },
    close: naming.udp.close,
  };
}
