import { describe, expect, test } from "vitest";
import { losesNothing } from "./network.ts";
import { cluster, KINDS, ORDERS, shortLists, times } from "./scenario.ts";

test.each([false, true])("100 beating instances stay healthy when 2 of 5 nodes die (hosts vanish: %s)", (vanish) => {
  const { world, a, b, c, provide, subscribe } = cluster(5);
  times(100, (at) => provide("heartbeat", world.hosts[at % 5], { light: at % 2 === 0 }));
  const subscriber = subscribe(c);
  world.advance(10_000);
  const unhealthy = shortLists(subscriber, 100);
  a.crash({ vanish });
  b.crash({ vanish });
  world.advance(240_000);
  expect(unhealthy()).toBe(0);
  expect(subscriber.ports).toHaveLength(100);
});

test("with beats to the nodes in turn, health never changes through restarts", () => {
  const { world, provide, subscribe, inTurn } = cluster();
  times(30, (at) => provide("heartbeat", world.hosts[at % 3], { ...inTurn, light: true }));
  const subscribers = world.hosts.map(subscribe);
  world.advance(10_000);
  const unhealthy = subscribers.map((subscriber) => shortLists(subscriber, 30));
  for (const downMs of [2_000, 12_000, 40_000]) {
    for (const host of world.hosts) {
      host.crash();
      world.advance(downMs);
      host.start();
      world.advance(7_000);
    }
  }
  expect(unhealthy.map((count) => count())).toEqual([0, 0, 0]);
});

test("a client that always beats through one node stays healthy while that node is cut off from its owner", () => {
  const { world, a, b, c, ownedBy, subscribe } = cluster();
  ownedBy(a, b);
  const subscriber = subscribe(c);
  world.advance(20_000);
  const unhealthy = shortLists(subscriber, 1);
  const heal = world.network.cut([b]);
  world.advance(120_000);
  heal();
  world.advance(60_000);
  expect(unhealthy()).toBe(0);
});

test("a heartbeat client is unhealthy after 15 s of silence, and removed after 30 s", () => {
  const { world, a, b, ownedBy, listing } = cluster();
  const provider = ownedBy(a);
  world.advance(10_010);
  provider.want("vanished");
  expect(world.until(() => !b.node.index.list(ORDERS)[0].healthy, 16_000)).toBeGreaterThanOrEqual(14_900);
  expect(world.until(() => listing(provider) === "", 16_000)).toBeGreaterThanOrEqual(14_400);
});

describe.each(KINDS)("with %s clients", (kind) => {
  const providerOn = ({ provide, ownedBy }, host) => (kind === "connection" ? provide(kind, host) : ownedBy(host));

  test.each([
    ["refuses connections", false, 19_000, 25_000],
    ["vanishes", true, 179_000, 185_000],
  ])(
    "providers that die with a node whose host %s leave by their deadline, not before",
    (_how, vanish, earliestMs, latestMs) => {
      const scene = cluster();
      const { world, a, listing } = scene;
      const provider = providerOn(scene, a);
      world.advance(10_000);
      a.crash({ vanish });
      provider.want("vanished");
      world.advance(earliestMs);
      expect(listing(provider)).toBe("BC");
      world.until(() => listing(provider) === "", latestMs - earliestMs);
    },
  );

  test.each(["shutDown", "crash"])("no push lacks a live provider through three rounds of restarts by %s", (stop) => {
    const { world, provide, subscribe } = cluster();
    times(60, () => provide(kind));
    const subscribers = world.hosts.map(subscribe);
    world.advance(10_000);
    const dropped = subscribers.map((subscriber) => shortLists(subscriber, 60));
    for (const host of [...world.hosts, ...world.hosts, ...world.hosts]) {
      host[stop]();
      world.advance(2_000);
      host.start();
      world.until(() => host.serving, 2_000);
    }
    world.advance(60_000);
    expect(dropped.map((count) => count())).toEqual([0, 0, 0]);
  });

  test.each([
    [3, "shutDown"],
    [3, "crash"],
    [1, "shutDown"],
    [1, "crash"],
  ])("no push lacks a provider of 5 s when all of %i nodes restart by %s", (size, stop) => {
    const { world, provide, subscribe } = cluster(size);
    times(20, () => provide(kind));
    const subscribers = world.hosts.map(subscribe);
    world.advance(5_000);
    const dropped = subscribers.map((subscriber) => shortLists(subscriber, 20));
    for (const host of world.hosts) host[stop]();
    world.advance(60_000);
    for (const host of world.hosts) {
      host.start();
      world.advance(2_000);
    }
    world.advance(60_000);
    expect(Math.max(...dropped.map((count) => count()))).toBe(0);
    expect(subscribers[0].ports).toHaveLength(20);
  });

  test.each([1, 3])("nothing expires when one of %i nodes is paused for 40 s", (size) => {
    const { world, a, provide, subscribe } = cluster(size);
    times(20, () => provide(kind, a));
    const subscribers = world.hosts.map(subscribe);
    world.advance(10_000);
    const dropped = subscribers.map((subscriber) => shortLists(subscriber, 20));
    const resume = a.pause();
    world.advance(40_000);
    resume();
    world.advance(60_000);
    expect(Math.max(...dropped.map((count) => count()))).toBe(0);
  });

  test.each([-3_600_000, 3_600_000])("nothing expires when a node comes back with its clock %i ms off", (errorMs) => {
    const { world, a, provide, subscribe } = cluster();
    const providers = times(20, () => provide(kind));
    const subscribers = world.hosts.map(subscribe);
    world.advance(10_000);
    const dropped = subscribers.map((subscriber) => shortLists(subscriber, 20));
    a.crash({ loseDisk: true });
    a.wallClockErrorMs = errorMs;
    a.start();
    world.advance(60_000);
    expect(Math.max(...dropped.map((count) => count()))).toBe(0);
    providers[0].want("deregistered");
    world.until(() => world.agrees() && subscribers.every(({ ports }) => ports.length === 19), 1_000);
  });

  test("a gone node's orphans wait for a silent member, to which their clients may have moved", () => {
    const scene = cluster(5);
    const { world, a, listing } = scene;
    const provider = providerOn(scene, a);
    world.advance(10_000);
    const heal = world.network.cut([world.hosts[4]]);
    a.crash();
    provider.want("vanished");
    world.advance(100_000);
    expect(listing(provider)).toBe("BCDE");
    heal();
    world.until(() => listing(provider) === "", 10_000);
  });
});

test("an SDK that is slow to register again keeps its orphans for longer", () => {
  const { world, a, provide, listing } = cluster();
  const [slow, usual] = times(2, () => provide("connection", a));
  slow.sdk.graceMs = 40_000;
  world.advance(5_000);
  a.crash();
  for (const provider of [slow, usual]) provider.want("vanished");
  world.advance(38_000);
  expect([listing(slow), listing(usual)]).toEqual(["BC", ""]);
  world.until(() => listing(slow) === "", 4_000);
});

test("a degraded node keeps every orphan, and its peers end the dead ones for it after healing", () => {
  const { world, a, b, c, provide, listing } = cluster(5);
  const [dead, live] = [provide("connection", a), provide("connection", b)];
  world.advance(5_000);
  const heal = world.network.cut([c]);
  a.crash({ vanish: true });
  dead.want("vanished");
  world.advance(900_000);
  expect(c.node.vitals.degraded).toBe(true);
  expect([listing(dead), listing(live)]).toEqual(["C", "BCDE"]);
  heal();
  world.until(() => listing(dead) === "", 10_000);
  expect(listing(live)).toBe("BCDE");
});

test("a node that starts alone fails queries that it cannot answer, and pushes once it knows", () => {
  const { world, a, c, provide, subscribe } = cluster();
  const provider = provide("connection", a);
  world.advance(3_000);
  c.crash({ loseDisk: true });
  const heal = world.network.cut([c]);
  c.start();
  expect(world.until(() => c.serving, 11_000)).toBeGreaterThanOrEqual(10_000);
  const subscriber = subscribe(c);
  world.advance(30_000);
  expect(() => c.ports(ORDERS)).toThrow(/does not know/);
  expect(subscriber.lists).toEqual([]);
  heal();
  world.until(() => subscriber.lists.length > 0, 10_000);
  expect(subscriber.lists.map(({ hosts }) => hosts)).toEqual([[provider.instance]]);
});

test("the cluster grows from 3 to 5 and shrinks again, and no push lacks a provider", () => {
  const { world, a, provide, subscribe, inTurn } = cluster();
  for (const kind of KINDS) times(20, () => provide(kind, undefined, inTurn));
  const subscriber = subscribe(a);
  world.advance(10_000);
  const dropped = shortLists(subscriber, 40);
  const first = [...world.hosts];
  const added = [world.addHost(), world.addHost()];
  world.setMembers(world.hosts);
  for (const host of added) host.start();
  world.advance(40_000);
  expect(added.map(({ node }) => node.parts.self.clients.size > 0)).toEqual([true, true]);
  world.setMembers(first);
  for (const host of added) host.shutDown();
  world.advance(60_000);
  expect(dropped()).toBe(0);
  expect(
    first.reduce(
      (sum, { node }) => sum + [...node.parts.self.clients.values()].filter(({ kind }) => kind !== "tombstone").length,
      0,
    ),
  ).toBe(40);
});

test("a heartbeat client that dies after a takeover turns unhealthy on time, though its old owner is silent", () => {
  const { world, a, b, c, ownedBy } = cluster();
  const provider = ownedBy(c, a);
  world.advance(10_000);
  c.pause();
  world.advance(15_000);
  provider.want("vanished");
  world.until(() => !b.node.index.list(ORDERS)[0].healthy, 16_000);
});

test("a node that its peers do not count as a member never claims to know", () => {
  const { world, a, provide } = cluster();
  provide("connection", a);
  world.advance(3_000);
  const stranger = world.addHost();
  world.members = world.hosts.map(({ id }) => id);
  stranger.start();
  world.advance(300_000);
  expect(stranger.node.vitals.degraded).toBe(true);
  expect(() => stranger.ports(ORDERS)).toThrow(/does not know/);
  provide("connection", stranger);
  world.advance(100);
  expect(() => stranger.node.directory.query(ORDERS, { clusters: "west", healthyOnly: false })).toThrow(
    /does not know/,
  );
  world.setMembers(world.hosts);
  world.until(() => world.agrees(), 10_000);
});

test("a checkpoint does not return by way of another starting node", () => {
  const { world, a, b, c, provide, listing } = cluster();
  const { network } = world;
  const live = provide("connection", b);
  world.advance(3_000);
  // Only C's checkpoint will hold this provider.
  const healC = network.cut([c]);
  const dead = provide("connection", c);
  world.advance(3_000);
  dead.want("vanished");
  c.crash();
  // A hears of C's last run from B, which is ready, but stays a starting node for want of B's snapshot.
  a.crash({ loseDisk: true });
  network.loses = (from, _to, { body }) => from === a && body.kind === "pull";
  a.start();
  world.advance(6_000);
  healC();
  const healLink = network.cut([c], [b]);
  c.start();
  world.advance(1_000);
  healLink();
  network.loses = losesNothing;
  world.until(() => c.isReady, 10_000);
  expect(c.ports(ORDERS)).toEqual([live.port]);
  world.until(() => world.agrees(), 10_000);
  expect(listing(dead)).toBe("");
});
