import type { ServiceKey } from "@muster/core";
import { read } from "../../../access/endpoint.ts";
import { flag, readParam, requiredText } from "../../../nacos/params.ts";
import type { Params } from "../../../ports/http/call.ts";
import { endpoint } from "../../../ports/http/route.ts";
import type { Naming } from "../naming.ts";
import { oneService } from "./params.ts";

const aggregation = flag(true);

const isAt = (params: Params, { ip, port }: { ip: string; port: number }) =>
  (params.ip ?? ip) === ip && Number(params.port ?? port) === port;

export function clientEndpoints({ clients, subscribers }: Naming) {
  const summary = (params: Params) => clients.summary(readParam(params, "clientId", requiredText));

  /** Of the whole cluster, unless `aggregation=false`. `gaps` is empty if every member answered. */
  async function subscribersOf(service: ServiceKey, params: Params) {
    if (!readParam(params, "aggregation", aggregation)) return { all: subscribers.pushedToHere(service), gaps: {} };
    const { subscribers: all, unansweredMembers } = await subscribers.pushedTo(service);
    return { all, gaps: unansweredMembers.length > 0 ? { unansweredMembers } : {} };
  }

  return {
    ids: endpoint({ need: "admin", audit: false, handle: clients.ids }),
    summary: endpoint({ need: "admin", audit: false, handle: ({ params }) => summary(params) }),
    publishedBy: endpoint({
      need: "admin",
      audit: false,
      handle: ({ params }) => clients.publishedBy(summary(params).clientId),
    }),
    subscribedBy: endpoint({
      need: "admin",
      audit: false,
      handle: ({ params }) => clients.subscribedBy(summary(params).clientId),
    }),

    subscribers: endpoint({ need: read(oneService), handle: ({ params }, { key }) => subscribersOf(key, params) }),
    publishersAt: endpoint({
      need: read(oneService),
      handle: ({ params }, { key }) => clients.publishersOf(key).filter(({ instance }) => isAt(params, instance)),
    }),
    subscribersAt: endpoint({
      need: read(oneService),
      handle: async ({ params }, { key }) => (await subscribersOf(key, params)).all.filter((one) => isAt(params, one)),
    }),
  };
}
