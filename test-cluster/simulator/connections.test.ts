import { expect, test } from "vitest";
import { cluster, times } from "./scenario.ts";

test.each([-60_000, 60_000])(
  "a subscriber that moves to a node whose clock is %i ms off hears of changes",
  (errorMs) => {
    const { world, a, b, c, provide, subscribe } = cluster();
    b.crash({ loseDisk: true });
    b.wallClockErrorMs = errorMs;
    b.start();
    const subscriber = subscribe(a);
    world.advance(3_000);
    a.crash();
    c.crash();
    world.until(() => subscriber.sdk.socket?.host === b, 5_000);
    const provider = provide("connection", b);
    world.until(() => subscriber.ports.includes(provider.port), 5_000);
  },
);

test("a subscriber from a cut-off node whose clock ran ahead gets the right list after healing", () => {
  const { world, a, c, provide, subscribe } = cluster();
  c.crash();
  c.wallClockErrorMs = 3_600_000;
  const heal = world.network.cut([c]);
  c.start();
  world.until(() => c.serving, 11_000);
  const onC = provide("connection", c);
  const subscriber = subscribe(c);
  world.advance(2_000);
  c.clientCuts++;
  world.checker.excuse(onC, 60_000);
  world.advance(15_000);
  const onA = provide("connection", a);
  world.advance(5_000);
  expect(subscriber.ports).toEqual([onC.port]);
  heal();
  world.until(() => subscriber.ports.includes(onA.port), 10_000);
});

test("a subscriber that stops reading has a few pushes out and is then closed, while others are served", () => {
  const { world, a, b, provide, subscribe } = cluster();
  const [deaf, reading] = times(2, () => subscribe(b));
  const provider = provide("connection", a);
  world.advance(3_000);
  const { connection } = deaf.sdk.socket;
  const { push } = connection.channel;
  let pushes = 0;
  connection.channel.push = (message) => push(message, pushes++);
  deaf.sdk.deaf = true;
  world.scheduler.every(100, () => provider.register());
  const closedAfterMs = world.until(() => deaf.sdk.socket.connection !== connection, 22_000);
  expect(closedAfterMs).toBeGreaterThanOrEqual(20_000);
  expect(pushes).toBeLessThanOrEqual(4);
  expect(reading.lists.length).toBeGreaterThan(190);
});

test("a client that goes silent is gone everywhere within 20 s, even with a push unacknowledged", () => {
  const { world, a, provide, listing } = cluster();
  const provider = provide("connection", a);
  world.advance(40_000);
  const { node, connection } = provider.sdk.socket;
  node.connections.subscribe(connection, provider.service, "");
  provider.want("vanished");
  expect(world.until(() => listing(provider) === "", 20_000)).toBeGreaterThanOrEqual(13_000);
});

test("a client that sends nothing but answers its probes stays", () => {
  const { world, a, provide, listing } = cluster();
  const provider = provide("connection", a);
  world.advance(1_000);
  const { socket } = provider.sdk;
  provider.sdk.call = () => {};
  world.advance(120_000);
  expect(provider.sdk.socket).toBe(socket);
  expect(listing(provider)).toBe("ABC");
});

test("a client that is paused past its eviction finds its connection closed, and registers again", () => {
  const { world, a, provide, listing } = cluster();
  const provider = provide("connection", a);
  world.advance(3_000);
  world.checker.excuse(provider, 45_000);
  provider.sdk.frozen = true;
  world.advance(30_000);
  expect(listing(provider)).toBe("");
  provider.sdk.frozen = false;
  world.until(() => listing(provider) === "ABC", 12_000);
});
