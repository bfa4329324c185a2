import { expect, test } from "vitest";
import { eventually, throughout } from "../harness/wait.ts";
import { startStandIn } from "./stand-in.ts";
import { at, failure, lastHas, listed, open, portsOf, record, startNodes } from "./support.ts";

const SLOW = { timeoutMs: 30_000 };
const nodeOf = (client, nodes) => nodes.find(({ address }) => address === client.server);

test("through a node's kill and another's pause, a consumer never misses a live provider", async () => {
  await using cluster = await startNodes(3);
  const [a, b, c] = cluster.nodes;
  const [provider, consumer] = [await open([a, b], SLOW), await open(c)];
  const [kept, dropped] = [await provider.register("orders", at(1)), await provider.register("orders", at(2))];
  await consumer.register("payments", at(7));
  await consumer.config.publish("limit.txt", "1");
  const [orders, payments] = [record(consumer.watch("orders")), record(provider.watch("payments"))];
  const limit = await provider.config.watch("limit.txt");
  await lastHas(orders, [1, 2]);
  const settled = orders.length - 1;

  const killed = nodeOf(provider, cluster.nodes);
  await killed.kill();
  expect(await dropped.deregister()).toBe(true);
  await lastHas(orders, [1]);
  await consumer.register("payments", at(8));
  await lastHas(payments, [7, 8]);
  await consumer.config.publish("limit.txt", "2");
  await eventually(() => expect(limit.value).toBe("2"));
  expect(provider.statuses[0]).toMatchObject({ status: "reconnecting", error: failure("unavailable") });

  // A paused node closes nothing, so only the health check can tell.
  await killed.start();
  const paused = nodeOf(provider, cluster.nodes);
  paused.signal("SIGSTOP");
  await eventually(() => expect(provider.server).toBe(killed.address), SLOW);
  await kept.update({ weight: 2 });
  paused.signal("SIGCONT");
  await eventually(() => expect(orders.at(-1).instances).toMatchObject([{ port: 1, weight: 2 }]), SLOW);

  expect(orders.slice(settled).filter(({ instances }) => !portsOf(instances).includes(1))).toEqual([]);
  await provider.close();
  await listed(c, "orders", [], SLOW);
});

test("asked to move, it registers on the new node before it leaves the old", async () => {
  await using cluster = await startNodes(2);
  const [a] = cluster.nodes;
  const standIns = await Promise.all([...cluster.nodes, a].map((node) => startStandIn(node)));
  const provider = await open(standIns);
  const index = standIns.findIndex(({ name }) => name === provider.server);
  // Not the next in the list, which is where it would go unasked.
  const [from, to] = [standIns[index], standIns.at(index - 1)];
  const [, dropped] = [await provider.register("orders", at(1)), await provider.register("orders", at(2))];
  const consumers = await Promise.all(cluster.nodes.map(async (node) => record((await open(node)).watch("orders"))));
  for (const updates of consumers) await lastHas(updates, [1, 2]);

  let release = () => {};
  const released = new Promise((resolve) => (release = resolve));
  to.onRequest = async ({ type }, forward) => (type === "BatchInstanceRequest" ? released.then(forward) : forward());
  from.push("ConnectResetRequest", { requestId: "9", serverIp: "127.0.0.1", serverPort: `${to.port}` });
  await eventually(() => expect(to.of("BatchInstanceRequest")).toHaveLength(1));
  await throughout(3_500, () => expect(from.connections()).toBe(1));
  expect(from.of("ConnectResetResponse")).toMatchObject([{ body: { requestId: "9", resultCode: 200 } }]);
  release();

  await dropped.deregister();
  await eventually(() => expect(from.of("InstanceRequest")).toHaveLength(2));
  await eventually(() => expect(from.connections()).toBe(0));
  for (const updates of consumers) {
    await lastHas(updates, [1]);
    expect(updates.flatMap(({ removed }) => portsOf(removed))).toEqual([2]);
  }
  expect(provider.statuses).toMatchObject([{ status: "reconnecting" }, { status: "connected", server: to.name }]);
});
