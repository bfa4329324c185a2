import { ApiError, type Connection, type Instance, type Node, type ServiceKey } from "@muster/core";
import { SubscriberView } from "@muster/protocol/operator-api";
import { z } from "zod";
import { createGathering } from "../../cluster/gather.ts";
import { asLabel } from "../../nacos/params.ts";
import type { PeerClient } from "../../ports/peers/peer-client.ts";
import type { StoredNaming } from "./stored.ts";

/** Per member. With the limit on labels, it keeps an answer under the peers' message limit. */
const SUBSCRIBERS_MAX = 20_000;

const Subscriber = SubscriberView.omit({ member: true, state: true });
export type Subscriber = z.infer<typeof Subscriber>;

export interface Published {
  clientId: string;
  service: ServiceKey;
  instance: Instance;
}

const persistentId = ({ ip, port }: Instance) => `${ip}:${port}#false`;

export function describe({ id, channel }: Connection, clusters = ""): Subscriber {
  const { ip, port, agent, app } = channel.describe();
  return {
    clientId: id,
    ip: asLabel(ip),
    port,
    agent: asLabel(agent),
    app: asLabel(app) || "unknown",
    clusters: asLabel(clusters),
  };
}

/** Who publishes and subscribes to what. Publishers are known on every node, subscribers only on their own. */
export function createClientViews(node: Node, stored: StoredNaming, peers: PeerClient) {
  const { records, connections, index, push } = node;

  function localSubscribers(service: ServiceKey): Subscriber[] {
    const subscriptions = push.subscribersOf(service).slice(0, SUBSCRIBERS_MAX);
    return subscriptions.map(({ connection, clusters }) => describe(connection, clusters));
  }

  const topic = { path: "/naming/subscribers/v1", question: z.string(), answer: z.array(Subscriber) };
  const { gather, peerRoutes } = createGathering(node, peers, { ...topic, local: localSubscribers });

  const persistent = (): Published[] =>
    (stored.store.isLoaded() ? stored.instances.list() : []).map(({ value }) => ({
      clientId: persistentId(value.instance),
      ...value,
    }));

  function publishedBy(clientId: string): Published[] {
    // While a heartbeat client changes owners, both have it.
    const publications = new Map(records.of(clientId).flatMap((client) => [...client.publications]));
    const ephemeral = [...publications].flatMap(([service, { instances }]) =>
      instances.map((instance) => ({ clientId, service, instance })),
    );
    return [...ephemeral, ...persistent().filter((one) => one.clientId === clientId)];
  }

  return {
    peerRoutes,
    localSubscribers,
    publishedBy,

    async subscribers(service: ServiceKey) {
      const { answers, unansweredMembers } = await gather(service);
      return { subscribers: answers.flat().sort((a, b) => (a.clientId < b.clientId ? -1 : 1)), unansweredMembers };
    },

    ids(): string[] {
      const ids = [...records.all(), ...connections.all()].map(({ id }) => id);
      return [...new Set([...ids, ...persistent().map(({ clientId }) => clientId)])].sort();
    },

    /** Of a connection on another node, only its record is known. */
    summary(clientId: string) {
      const connection = connections.get(clientId);
      const [record] = records.of(clientId);
      const [first] = publishedBy(clientId);
      if (!connection && !first) throw new ApiError("not_found", `clientId [ ${clientId} ] not exist`);
      const stamps = [...(record?.publications.values() ?? [])].map(({ stamp }) => stamp);
      const heardAtMs = connection && Date.now() - (node.clock.nowMs() - connection.heardAtMs);
      const isGrpc = connection ? !connection.channel.polls : record?.kind === "connection";
      const local = connection && describe(connection);
      return {
        clientId,
        ephemeral: connection !== undefined || record !== undefined,
        lastUpdatedTime: Math.round(heardAtMs ?? stamps.reduce((a, b) => Math.max(a, b), 0)),
        clientType: isGrpc ? "connection" : "ipPort",
        ...(isGrpc && { connectType: "GRPC", appName: local?.app, version: local?.agent }),
        clientIp: local?.ip ?? first?.instance.ip,
        clientPort: local?.port ?? first?.instance.port,
      };
    },

    subscribedBy(clientId: string): { service: ServiceKey; subscriber: Subscriber }[] {
      const connection = connections.get(clientId);
      if (!connection) return [];
      return [...connection.subscriptions].map(([service, { clusters }]) => ({
        service,
        subscriber: describe(connection, clusters),
      }));
    },

    publishersOf(service: ServiceKey): Published[] {
      const ephemeral = records
        .publishersOf(service)
        .flatMap(({ clientId, instances }) => instances.map((instance) => ({ clientId, service, instance })));
      return [
        ...ephemeral,
        ...[...(index.stored(service)?.persistent.values() ?? [])].map((instance) => ({
          clientId: persistentId(instance),
          service,
          instance,
        })),
      ];
    },
  };
}
