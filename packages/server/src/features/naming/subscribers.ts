import { type ServiceKey, type SubscriptionView, sameInstances } from "@muster/core";
import { SubscriberView } from "@muster/protocol/operator-api";
import { z } from "zod";
import { createGathering } from "../../cluster/gather.ts";
import type { PeerClient } from "../../ports/peers/peer-client.ts";
import { describe, type Subscriber } from "./client-views.ts";
import type { Naming } from "./naming.ts";

export type Subscribers = ReturnType<typeof createSubscribers>;
export type View = z.infer<typeof SubscriberView>;

/** Per member, so that an answer stays under the peers' message limit. */
export const SUBSCRIBERS_MAX = 10_000;
/** Those that are behind come first, and are the last to be left out. */
const RANKS = { behind: 0, polling: 1, current: 2 };

const byState = ([, a]: [string, View], [, b]: [string, View]) =>
  RANKS[a.state] - RANKS[b.state] || (a.clientId < b.clientId ? -1 : 1);

export function viewOf({ node }: Naming, one: SubscriptionView | Subscriber, state: View["state"]): View {
  const subscriber = "connection" in one ? describe(one.connection, one.clusters) : one;
  return { member: node.self.member, ...subscriber, state };
}

/** The subscribers on every node, and whether each has acknowledged what its node would send it now. */
export function createSubscribers(naming: Naming, peers: PeerClient) {
  const { node, pollers } = naming;

  function stateOf(service: ServiceKey, { connection, clusters, acked }: SubscriptionView): View["state"] {
    if (connection.channel.polls) return "polling";
    const current = node.directory.selectIfKnown(service, { clusters, healthyOnly: false });
    return acked && current && sameInstances(acked, current.hosts) ? "current" : "behind";
  }

  function local(services: ServiceKey[]): [ServiceKey, View][] {
    const rows: [ServiceKey, View][] = [];
    for (const service of services) {
      if (rows.length >= SUBSCRIBERS_MAX) break;
      for (const one of node.push.subscribersOf(service))
        rows.push([service, viewOf(naming, one, stateOf(service, one))]);
      for (const one of pollers.of(service)) rows.push([service, viewOf(naming, one, "polling")]);
    }
    return rows.sort(byState).slice(0, SUBSCRIBERS_MAX);
  }

  const { gather, peerRoutes } = createGathering(node, peers, {
    path: "/explain/subscribers/v1",
    question: z.array(z.string()),
    answer: z.array(z.tuple([z.string(), SubscriberView])),
    local,
  });

  return {
    peerRoutes,
    async of(services: ServiceKey[]) {
      const { answers, unansweredMembers } = await gather(services);
      return { rows: answers.flat().sort(byState), unansweredMembers };
    },
  };
}
