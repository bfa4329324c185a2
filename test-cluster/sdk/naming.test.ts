import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { list } from "../harness/http.ts";
import { reservePorts } from "../harness/ports.ts";
import { eventually } from "../harness/wait.ts";
import { at, failure, lastHas, listed, open, portsOf, record, sharedNodes } from "./support.ts";

const nodes = sharedNodes(1);

test("a watch gets the first list, each difference, and the empty list", async () => {
  const [provider, consumer] = [await open(nodes), await open(nodes)];
  const watch = consumer.watch("orders");
  expect(await watch.current()).toEqual({ instances: [], stale: false });
  const updates = record(watch);

  const first = await provider.register("orders", at(1, { metadata: { zone: "a" } }));
  await lastHas(updates, [1]);
  const second = await provider.register("orders", at(2));
  await lastHas(updates, [1, 2]);
  await first.update({ weight: 3 });
  await eventually(() => expect(updates).toHaveLength(4));
  expect(await first.deregister()).toBe(true);
  await lastHas(updates, [2]);
  await second[Symbol.asyncDispose]();
  await lastHas(updates, []);

  expect(updates.map(({ added, changed, removed }) => [added, changed, removed].map(portsOf))).toEqual([
    [[], [], []],
    [[1], [], []],
    [[2], [], []],
    [[], [1], []],
    [[], [], [1]],
    [[], [], [2]],
  ]);
  expect(updates[3].changed).toEqual([
    at(1, { cluster: "DEFAULT", weight: 3, healthy: true, metadata: { zone: "a" } }),
  ]);
  await expect(first.update({ weight: 1 })).rejects.toMatchObject(failure("closed"));
});

test("instances at one address are independent", async () => {
  const client = await open(nodes);
  const versions = async () => (await client.query("twins")).instances.map(({ metadata }) => metadata.version);
  const [one, two, again] = await Promise.all(
    ["1", "2", "2"].map((version) => client.register("twins", at(0, { metadata: { version } }))),
  );
  expect(await versions()).toEqual(["1", "2"]);
  await two.deregister();
  expect(await versions()).toEqual(["1", "2"]);
  await one.deregister();
  await one.deregister();
  expect(await versions()).toEqual(["2"]);
  await again.deregister();
  expect(await versions()).toEqual([]);
});

test("the last call wins, however the calls overlap", async () => {
  const client = await open(nodes);
  let held = await client.register("churn", at(1));
  for (let round = 0; round < 20; round++)
    [, held] = await Promise.all([held.deregister(), client.register("churn", at(1))]);
  await Promise.all([2, 3, 4, 5].map((weight) => held.update({ weight })));
  expect((await list(nodes[0], "churn")).hosts).toMatchObject([{ port: 1, weight: 5 }]);

  const overtaken = expect(held.update({ weight: 9 })).rejects.toMatchObject(failure("closed"));
  await held.deregister();
  await overtaken;
  expect((await list(nodes[0], "churn")).hosts).toEqual([]);
});

test("an aborted registration is undone", async () => {
  const client = await open(nodes);
  const controller = new AbortController();
  const aborted = client.register("aborted", at(1), { signal: controller.signal });
  // By now the request is on its way.
  await new Promise((resolve) => process.nextTick(resolve));
  controller.abort(new Error("Changed my mind"));
  await expect(aborted).rejects.toThrow("Changed my mind");
  await client.register("aborted", at(2));
  await listed(nodes[0], "aborted", [2]);
});

test("many services and instances register at once, and close removes them", async () => {
  const client = await open(nodes, { namespace: "many" });
  const ports = Array.from({ length: 200 }, (_, index) => index + 1);
  await Promise.all(ports.flatMap((port) => [client.register(`s${port}`, at(port)), client.register("big", at(port))]));
  expect((await client.services()).names).toHaveLength(201);
  expect(portsOf((await client.query("big")).instances)).toEqual(ports);
  await client.close();
  expect((await list(nodes[0], "big", { namespaceId: "many" })).hosts).toEqual([]);
  await expect(client.query("big")).rejects.toMatchObject(failure("closed"));
  await expect(client.register("big", at(1))).rejects.toMatchObject(failure("closed"));
  expect(() => client.watch("big")).toThrow(/closed/);
  expect(client.statuses).toEqual([{ status: "closed" }]);
});

test("namespaces, groups and clusters keep instances apart", async () => {
  const client = await open(nodes, { namespace: "shop", group: "blue", cluster: "east" });
  await client.register("scoped", at(1));
  await client.register("scoped", at(2, { cluster: "west" }));
  await client.register("scoped", at(3), { group: "green" });
  const west = record(client.watch("scoped", { clusters: ["west"] }));
  const all = record(client.watch("scoped"));
  await lastHas(west, [2]);
  await lastHas(all, [1, 2]);
  expect((await client.query("scoped", { group: "green" })).instances).toMatchObject([{ port: 3, cluster: "east" }]);
  expect((await (await open(nodes, { group: "blue" })).query("scoped")).instances).toEqual([]);
});

test("a loop ends with its signal, its watch or its client, and leaves other watches alone", async () => {
  const client = await open(nodes);
  const controller = new AbortController();
  const watches = [client.watch("ends", { signal: controller.signal }), client.watch("ends"), client.watch("ends")];
  const ended = watches.map(async (watch) => {
    for await (const _ of watch);
  });
  const survivor = record(watches[2]);
  controller.abort();
  watches[1].close();
  await Promise.all(ended.slice(0, 2));
  await expect(watches[0].current()).rejects.toMatchObject(failure("closed"));
  await client.register("ends", at(1));
  await lastHas(survivor, [1]);
  await client.close();
  await ended[2];
});

test("a slow loop skips to the latest list, and a new watch starts afresh", async () => {
  const client = await open(nodes);
  const watch = client.watch("slow");
  const loop = watch[Symbol.asyncIterator]();
  await loop.next();
  const [one] = [await client.register("slow", at(1)), await client.register("slow", at(2))];
  await one.deregister();
  await eventually(async () => expect(portsOf((await watch.current()).instances)).toEqual([2]));
  expect((await loop.next()).value).toMatchObject({ added: [{ port: 2 }], removed: [] });
  await loop.return();
  await client.register("slow", at(3));
  expect(portsOf((await client.watch("slow").current()).instances)).toEqual([2, 3]);
});

test("protectEmpty keeps the last list, marked stale, until there is another", async () => {
  const client = await open(nodes, { protectEmpty: true });
  const only = await client.register("guarded", at(1));
  const updates = record(client.watch("guarded"));
  await lastHas(updates, [1]);
  await only.deregister();
  await lastHas(updates, [1], true);
  expect(await client.query("guarded")).toMatchObject({ instances: [{ port: 1 }], stale: true });
  await client.register("guarded", at(2));
  await lastHas(updates, [2]);
});

test("a wildcard watch follows the services that match", async () => {
  const client = await open(nodes, { group: "wild" });
  await client.register("pay-eu-v1", at(1));
  await client.register("pay-eu-v2", at(1));
  await client.register("pay-us-v1", at(1), { group: "tame" });
  const watch = client.watchServices("pay-*-v1");
  expect(await watch.current()).toEqual({ names: ["pay-eu-v1"], stale: false });
  const updates = record(watch);
  await client.register("pay-us-v1", at(1));
  await eventually(() =>
    expect(updates.at(-1)).toMatchObject({ names: ["pay-eu-v1", "pay-us-v1"], added: ["pay-us-v1"] }),
  );
  expect((await client.services()).names).toEqual(["pay-eu-v1", "pay-eu-v2", "pay-us-v1"]);
});

test("pick prefers its own cluster, and passes over unhealthy and weightless instances", async () => {
  const client = await open(nodes, { cluster: "east" });
  const picks = async (options) => {
    const picked = await Promise.all(Array.from({ length: 30 }, () => client.pick("picked", options)));
    return [...new Set(portsOf(picked))];
  };
  await client.register("picked", at(1, { healthy: false }));
  await client.register("picked", at(2, { weight: 0 }));
  await client.register("picked", at(3, { cluster: "west" }));
  const near = await client.register("picked", at(4));
  expect(await picks()).toEqual([4]);
  expect(await picks({ clusters: ["west"] })).toEqual([3]);
  await near.update({ enabled: false });
  await eventually(async () => expect(await picks()).toEqual([3]));
  await expect(picks({ clusters: ["east"] })).rejects.toMatchObject(failure("no_instance", /2 listed in east/));
});

test("fetch resolves a service's name, and moves on from an instance that refuses connections", async () => {
  const server = createServer(async (request, response) => {
    response.end(`${request.method} ${request.url} ${Buffer.concat(await request.toArray())}`);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const dead = await reservePorts();
  onTestFinished(() => void server.close(dead.release).closeAllConnections());
  const client = await open(nodes);
  const { fetch } = client;
  await client.register("Echo", { ip: "127.0.0.1", port: dead.port, weight: 1000 });
  await client.register("Echo", { ip: "127.0.0.1", port: server.address().port });
  await client.register("echo", { ip: "127.0.0.1", port: server.address().port });
  await client.register("dead", { ip: "127.0.0.1", port: dead.port });
  await client.register("odd", { ip: "127.0.0.1/path", port: dead.port });

  expect(await (await fetch("http://Echo/a?b=1", { method: "POST", body: "hi" })).text()).toBe("POST /a?b=1 hi");
  const request = new Request("http://echo/c", { method: "PUT", body: "there" });
  expect(await (await fetch(request)).text()).toBe("PUT /c there");
  await expect(fetch("http://dead/")).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
  await expect(fetch("http://odd/")).rejects.toMatchObject(failure("no_instance", /not a host name/));
  await expect(fetch("http://nobody/")).rejects.toMatchObject(failure("no_instance", /"nobody"/));
  await expect(fetch("http://echo:80/")).rejects.toMatchObject(failure("invalid_argument"));
});

test.each([
  ["", at(1), /service name is required/],
  ["a@@b", at(1), /service name may not/],
  ["s", at(70_000), /instance.port must be a whole number/],
  ["s", { port: 1 }, /instance.ip is required/],
  ["s", at(1, { weight: -1 }), /instance.weight may not be negative/],
  ["s", at(1, { clusterName: "east" }), /clusterName/],
  ["s", at(1, { metadata: { a: {} } }), /metadata may hold only text/],
  ["s", at(1, { metadata: { "preserved.heart.beat.interval": "99000" } }), /refused.*heart beat interval/],
])("register(%j, %j) names what is wrong", async (service, instance, message) => {
  const client = await open(nodes);
  await expect(client.register(service, instance)).rejects.toMatchObject(failure("invalid_argument", message));
});
