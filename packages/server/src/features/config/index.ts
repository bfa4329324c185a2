import type { Node } from "@muster/core";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import type { PeerClient } from "../../ports/peers/peer-client.ts";
import { createCensus } from "./census.ts";
import { configHandlers } from "./grpc.ts";
import { createConfigCalls } from "./http/endpoints.ts";
import { createLongPolls } from "./http/long-poll.ts";
import { addConfigMuster } from "./http/muster.ts";
import { addNamespaces } from "./http/namespaces.ts";
import { addConfigV1 } from "./http/v1.ts";
import { addConfigV2 } from "./http/v2.ts";
import { addConfigV3 } from "./http/v3.ts";
import { createListeners } from "./listeners.ts";
import type { ConfigService } from "./service.ts";

interface Parts {
  http: FastifyInstance;
  node: Node;
  config: ConfigService;
  peers: PeerClient;
  pollsMax: number;
  log: Logger;
}

/** Adds the config routes to `http`, and gives what the gRPC and peer ports must serve. */
export function addConfigApi({ http, node, config, peers, pollsMax, log }: Parts) {
  const listeners = createListeners(config);
  const census = createCensus(node, listeners, peers);
  const polls = createLongPolls(listeners, pollsMax);
  const calls = createConfigCalls(config, census.take);
  addConfigV1(http, config, calls, polls, log);
  addConfigV2(http, config, calls, log);
  addConfigV3(http, config, calls, log);
  addConfigMuster(http, config, calls);
  addNamespaces(http, config, log);
  return {
    handlers: configHandlers(node, config, listeners),
    peerRoutes: census.peerRoutes,
    stats: listeners.stats,
    /** Makes polling clients ask again at once: as a shutdown begins, or when permissions have changed. */
    releasePolls: polls.releaseAll,
  };
}
