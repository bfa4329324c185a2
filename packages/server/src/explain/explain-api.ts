import { hostAndPort } from "@muster/core";
import type { FastifyInstance } from "fastify";
import { serveRoute } from "../http/operator-route.ts";
import { whoCalls } from "../http/params.ts";
import type { Naming } from "../naming/naming.ts";
import type { PeerClient } from "../peers/peer-client.ts";
import { createDrains } from "./confirmed-drain.ts";
import { createExplain } from "./explain.ts";
import { createSubscribers } from "./subscribers.ts";

/** Adds the routes for the timeline, subscribers and drains to `http`, and gives what the peer port must serve. */
export function addExplainApi(http: FastifyInstance, naming: Naming, peers: PeerClient) {
  const subscribers = createSubscribers(naming, peers);
  const timeline = createExplain(naming, peers, subscribers);
  const drains = createDrains(naming, peers, subscribers);

  serveRoute(http, "subscribers", async ({ key }) => {
    const { rows, unansweredMembers } = await subscribers.of([key]);
    return { subscribers: rows.map(([, view]) => view), unansweredMembers };
  });
  serveRoute(http, "explain", (params, { access }) => timeline.explain(params, access));
  serveRoute(http, "drain", (params, request) => {
    request.access.note(`instance ${hostAndPort(params)}`);
    return drains.drain(params, whoCalls(request));
  });
  serveRoute(http, "undrain", (params, request) => {
    request.access.note(`instance ${hostAndPort(params)}`);
    return drains.undo(params, whoCalls(request));
  });

  return { peerRoutes: { ...subscribers.peerRoutes, ...timeline.peerRoutes, ...drains.peerRoutes } };
}
