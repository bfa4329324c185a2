import { describe, expect } from "vitest";
import * as http from "../harness/http.ts";
import { addressesOf } from "../harness/nacos.ts";
import { startProvider } from "../harness/provider-process.ts";
import { eventually, throughout } from "../harness/wait.ts";
import { expectListed, expectPushed, newInstance, sharedNodes, subscribeAndSettle, test } from "./fixture.ts";

const nodes = sharedNodes();

function expectRisingStamps(lists) {
  const stamps = lists.map(({ lastRefTime }) => lastRefTime);
  expect(stamps).toEqual([...new Set(stamps)].sort((a, b) => a - b));
}

// These mostly wait, so they wait together.
describe.concurrent("subscriptions", () => {
  test("a subscribe is followed by a push, and by another a second later", async ({ service, connect }) => {
    const client = await connect(nodes[0]);
    const instance = newInstance();
    await client.register(service, instance);
    const startMs = performance.now();
    const reply = await client.subscribe(service);
    await eventually(() => expect(client.lists(service)).toHaveLength(2));
    const lists = [reply, ...client.lists(service)];
    expect(lists).toMatchObject(Array(3).fill({ hosts: [instance] }));
    expectRisingStamps(lists);
    expect(lists[2].arrivedAtMs - startMs).toBeGreaterThan(900);
  });

  test("a new subscriber causes no push to the others", async ({ service, connect }) => {
    const [earlier, later] = [await connect(nodes[0]), await connect(nodes[0])];
    await subscribeAndSettle(earlier, service);
    await subscribeAndSettle(later, service);
    expect(earlier.lists(service)).toHaveLength(2);
  });

  test("a later subscribe replaces the cluster filter", async ({ service, connect }) => {
    const [provider, client] = [await connect(nodes[0]), await connect(nodes[1])];
    const [east, west, moreWest] = ["east", "west", "west"].map((clusterName) => newInstance({ clusterName }));
    await client.subscribe(service, "east");
    await provider.registerBatch(service, [east, west]);
    expect((await expectPushed(client, service, [east])).clusters).toBe("east");
    await client.subscribe(service, "west,north");
    await expectPushed(client, service, [west]);
    const seen = client.lists(service).length;
    await provider.registerBatch(service, [west, moreWest]);
    await expectPushed(client, service, [west, moreWest]);
    for (const { clusters } of client.lists(service).slice(seen)) expect(clusters).toBe("west,north");
  });

  test("an unsubscribe ends the pushes, whatever clusters it names", async ({ service, connect }) => {
    const [leaving, staying] = [await connect(nodes[1]), await connect(nodes[1])];
    await leaving.subscribe(service, "DEFAULT");
    await expectPushed(leaving, service, []);
    await leaving.unsubscribe(service);
    const instance = newInstance();
    await subscribeAndSettle(staying, service);
    await (await connect(nodes[0])).register(service, instance);
    await expectPushed(staying, service, [instance]);
    await throughout(200, () => expect(leaving.lastList(service).hosts).toEqual([]));
  });

  test.for(["refuse", "withhold"])(
    "if a client should %s an ack, it is pushed again",
    async (ack, { service, connect }) => {
      const acks = [];
      const client = await connect(nodes[1], { onPush: () => acks.shift() ?? "accept" });
      await subscribeAndSettle(client, service);
      acks.push(ack);
      const instance = newInstance();
      await (await connect(nodes[0])).register(service, instance);
      await eventually(() => expect(client.lists(service)).toHaveLength(4), { timeoutMs: 15_000 });
      expect(client.lists(service).slice(2)).toMatchObject([{ hosts: [instance] }, { hosts: [instance] }]);
      expectRisingStamps(client.lists(service));
    },
  );

  test("removing the last instance pushes an empty list", async ({ service, connect }) => {
    const [provider, client] = [await connect(nodes[0]), await connect(nodes[1])];
    const instance = newInstance();
    await subscribeAndSettle(client, service);
    await provider.register(service, instance);
    await expectPushed(client, service, [instance]);
    await provider.deregister(service, instance);
    await expectPushed(client, service, []);
  });

  test("registering again pushes nothing, through a round of verification", async ({ service, connect }) => {
    const [provider, client] = [await connect(nodes[0]), await connect(nodes[1])];
    const [connected, beating] = [newInstance(), newInstance()];
    async function registerBoth() {
      await provider.register(service, connected);
      await http.register(nodes[0], service, beating);
    }
    await registerBoth();
    await expectListed(nodes, service, [connected, beating]);
    await subscribeAndSettle(client, service);
    await registerBoth();
    await throughout(6000, () => expect(client.lists(service)).toHaveLength(2));
    await expectListed(nodes, service, [connected, beating]);
  });
});

test.for(["gRPC", "HTTP"])(
  "%s writes on any node reach every node's subscribers",
  async (protocol, { service, connect }) => {
    const subscribers = await Promise.all(nodes.map((node) => connect(node)));
    await Promise.all(subscribers.map((client) => subscribeAndSettle(client, service)));
    const expectTold = (hosts) =>
      eventually(() => {
        for (const client of subscribers) expect(client.lastList(service).hosts).toMatchObject(hosts);
      });
    for (const node of nodes) {
      const writer =
        protocol === "gRPC"
          ? await connect(node)
          : {
              register: (...args) => http.register(node, ...args),
              deregister: (...args) => http.deregister(node, ...args),
            };
      const added = newInstance();
      for (const edit of [{}, { weight: 7 }, { metadata: { version: "2" } }, { enabled: false }, { healthy: true }]) {
        const instance = { ...added, ...edit };
        await writer.register(service, instance);
        await expectTold(instance.enabled === false ? [] : [instance]);
      }
      await writer.deregister(service, added);
      await expectTold([]);
    }
  },
);

test("under 500 quick changes and slow acks, stamps rise and the last list is right", async ({ service, connect }) => {
  const provider = await connect(nodes[0]);
  const subscribers = await Promise.all(nodes.map((node) => connect(node, { onPush: () => ({ delayMs: 100 }) })));
  for (const client of subscribers) await client.subscribe(service);
  const instance = newInstance();
  for (let weight = 1; weight <= 500; weight++) await provider.register(service, { ...instance, weight });

  for (const client of subscribers) {
    await eventually(() => expect(client.lastList(service).hosts).toMatchObject([{ weight: 500 }]));
    expect(client.lastList(service).hosts).toEqual((await client.query(service)).hosts);
    const lists = client.lists(service);
    expectRisingStamps(lists);
    const weights = lists.map(({ hosts }) => hosts[0]?.weight ?? 0);
    expect(weights).toEqual(weights.toSorted((a, b) => a - b));
    // One push is in flight at a time, so none can arrive before the ack of the one before.
    const gapsMs = lists.slice(1).map(({ arrivedAtMs }, i) => arrivedAtMs - lists[i].arrivedAtMs);
    expect(Math.min(...gapsMs)).toBeGreaterThan(50);
  }
});

test("a killed provider leaves every node's subscribers within 1 s", async ({ service, connect }) => {
  const [doomed, survivor] = [newInstance(), newInstance()];
  await using provider = await startProvider(nodes[0], service, doomed);
  await (await connect(nodes[0])).register(service, survivor);
  const subscribers = await Promise.all(nodes.map((node) => connect(node)));
  for (const client of subscribers) await client.subscribe(service);
  for (const client of subscribers) await expectPushed(client, service, [doomed, survivor]);

  const told = subscribers.map((client) => client.nextPush(({ body }) => body.serviceInfo?.hosts.length === 1));
  const killedAtMs = performance.now();
  provider.signal("SIGKILL");
  for (const { body, arrivedAtMs } of await Promise.all(told)) {
    expect(addressesOf(body.serviceInfo.hosts)).toEqual(addressesOf([survivor]));
    expect(arrivedAtMs - killedAtMs).toBeLessThan(1000);
  }
});
