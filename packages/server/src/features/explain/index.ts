import { hostAndPort, serviceName } from "@muster/core";
import type { FastifyInstance } from "fastify";
import { ofService } from "../../access/access.ts";
import { serveRoute } from "../../operator-route.ts";
import { whoCalls } from "../../ports/http/call.ts";
import type { PeerClient } from "../../ports/peers/peer-client.ts";
import { createDrains } from "../drain/drains.ts";
import type { Naming } from "../naming/naming.ts";
import { createSubscribers, type View } from "../naming/subscribers.ts";
import { createExplain } from "./explain.ts";

const unnamed = ({ member, state }: View): View => ({
  member,
  state,
  clientId: "",
  ip: "",
  port: 0,
  agent: "",
  app: "",
  clusters: "",
});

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
  serveRoute(http, "drain", async (params, request) => {
    request.access.note(`instance ${hostAndPort(params)}`);
    const outcome = await drains.drain(params, whoCalls(request));
    if (request.access.mayRead(ofService(serviceName(params.key)))) return outcome;
    // Writing does not include reading, so this caller learns how many they are, and not who.
    return { ...outcome, waitingFor: outcome.waitingFor.map(unnamed), polling: outcome.polling.map(unnamed) };
  });
  serveRoute(http, "undrain", (params, request) => {
    request.access.note(`instance ${hostAndPort(params)}`);
    return drains.undo(params, whoCalls(request));
  });

  return { peerRoutes: { ...subscribers.peerRoutes, ...timeline.peerRoutes, ...drains.peerRoutes } };
}
