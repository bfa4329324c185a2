// What the scenario tests share. The world's checker also judges every scenario by the promises.
import type { Host } from "./host.ts";
import { type BeatOptions, ConnectionProvider, HeartbeatProvider, type Provider } from "./providers.ts";
import { Subscriber } from "./subscriber.ts";
import { service, World, type WorldOptions } from "./world.ts";

export const ORDERS = service("orders");
export const KINDS = ["connection", "heartbeat"] as const;

export function cluster(size = 3, plantFault?: WorldOptions["plantFault"]) {
  const world = new World({ size, plantFault });
  // A smaller cluster's tests do not use the hosts that it lacks.
  const [a, b, c] = world.hosts as [Host, Host, Host];
  return {
    world,
    a,
    b,
    c,
    subscribe: (host?: Host) => new Subscriber(world, ORDERS, host),
    provide: (kind: Provider["kind"], host?: Host, options?: BeatOptions) =>
      kind === "connection"
        ? new ConnectionProvider(world, ORDERS, host)
        : new HeartbeatProvider(world, ORDERS, host, options),
    /** The ids of the running nodes that list it. */
    listing: ({ port }: Provider) =>
      world.hosts
        .filter((host) => host.isUp && host.ports(ORDERS).includes(port))
        .map(({ id }) => id)
        .join(""),
    /** Takes the nodes in turn, as an HTTP SDK with all their addresses does. */
    inTurn: { route: (last: Host) => world.hosts[world.hosts.indexOf(last) + 1] ?? a },
    /** A heartbeat provider whose record that node owns. */
    ownedBy(owner: Host, via = owner, options?: BeatOptions): HeartbeatProvider {
      const nextTag = () => `127.0.0.1:${1000 + world.providers.length}`;
      while (owner.node.membership.responsibleFor(nextTag()) !== owner.id)
        new HeartbeatProvider(world, service("other"), via);
      return new HeartbeatProvider(world, ORDERS, via, options);
    },
  };
}

export const times = <T>(count: number, make: (at: number) => T): T[] =>
  Array.from({ length: count }, (_, at) => make(at));

/** How many of the lists that a subscriber got from now on fall short of `count` healthy instances. */
export function shortLists(subscriber: Subscriber, count: number): () => number {
  const from = subscriber.lists.length;
  return () =>
    subscriber.lists.slice(from).filter(({ hosts }) => hosts.filter(({ healthy }) => healthy).length < count).length;
}
