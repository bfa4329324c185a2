import { ApiError, type Instance, type Node, type ServiceKey } from "@muster/core";
import type { StoredNaming } from "./stored.ts";
import { describe, type Subscriber } from "./subscribers.ts";

export interface Published {
  clientId: string;
  service: ServiceKey;
  instance: Instance;
}

const persistentId = ({ ip, port }: Instance) => `${ip}:${port}#false`;

/** What each client publishes and subscribes to. Its publications are known on every node, and the rest on its own. */
export function createClientViews(node: Node, stored: StoredNaming) {
  const { records, connections, index } = node;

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
    publishedBy,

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
