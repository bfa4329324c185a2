import type { Feature, Parts } from "../../feature.ts";
import { createCensus } from "./census.ts";
import { configRequests } from "./grpc.ts";
import { createLongPolls } from "./http/long-poll.ts";
import { musterRoutes } from "./http/muster.ts";
import { namespaceRoutes } from "./http/namespaces.ts";
import { v1Routes } from "./http/v1.ts";
import { v2Routes } from "./http/v2.ts";
import { v3Routes } from "./http/v3.ts";
import { createListeners } from "./listeners.ts";
import { createConfigService } from "./service.ts";
import { FORMAL } from "./stored.ts";

/** Configs, their history and listeners, and namespaces. */
export function configFeature({ node, store, peers, auth, options, clock, log }: Parts): Feature {
  const config = createConfigService(store, log);
  const listeners = createListeners(config);
  const census = createCensus(node, listeners, peers);
  const polls = createLongPolls(listeners, options.limits.maxPolls, clock);
  // A poll does not know its user, and its client asks again at once.
  auth.accounts.onRevoked(polls.releaseAll);
  return {
    routes: [
      ...v1Routes(config, census.take, polls),
      ...v2Routes(config, census.take),
      ...v3Routes(config, census.take),
      ...musterRoutes(config, census.take),
      ...namespaceRoutes(config),
    ],
    requests: configRequests(node, config, listeners),
    questions: [census.question],
    metrics({ gauge, counter }) {
      const { listens, notices } = listeners.stats;
      gauge("muster_configs", "Configs in all namespaces.", store.isLoaded() ? store.entries(FORMAL).size : undefined);
      gauge("muster_config_listens", "Pairs of a listener on this node and a config.", listens);
      counter("muster_config_notices_total", "Notices of a changed config sent to listeners.", notices);
    },
    leave: polls.releaseAll,
  };
}
