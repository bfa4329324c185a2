// The routes about clients and subscribers, from parameters to plain rows, for all three API versions.
import { z } from "zod";
import { parse } from "../../../nacos/params.ts";
import { flag, type Params } from "../../../ports/http/call.ts";
import type { Naming } from "../naming.ts";
import { readService } from "./params.ts";

const Client = z.object({ clientId: z.string("is required") });
const Scope = z.object({ aggregation: flag(true) });

const isAt = (params: Params, { ip, port }: { ip: string; port: number }) =>
  (params.ip ?? ip) === ip && Number(params.port ?? port) === port;

export function createClientCalls({ clients }: Naming) {
  const summary = (params: Params) => clients.summary(parse(Client, params).clientId);

  /** Of the whole cluster, unless `aggregation=false`. */
  async function subscribers(params: Params) {
    const { key } = readService(params);
    if (!parse(Scope, params).aggregation) return { subscribers: clients.localSubscribers(key) };
    const { subscribers, unansweredMembers } = await clients.subscribers(key);
    return { subscribers, ...(unansweredMembers.length > 0 && { unansweredMembers }) };
  }

  return {
    ids: clients.ids,
    summary,
    subscribers,
    publishedBy: (params: Params) => clients.publishedBy(summary(params).clientId),
    subscribedBy: (params: Params) => clients.subscribedBy(summary(params).clientId),
    publishersAt: (params: Params) =>
      clients.publishersOf(readService(params).key).filter(({ instance }) => isAt(params, instance)),
    subscribersAt: async (params: Params) => (await subscribers(params)).subscribers.filter((one) => isAt(params, one)),
  };
}
