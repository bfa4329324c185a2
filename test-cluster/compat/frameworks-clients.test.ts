import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createConnection, createServer } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { buildDriver, instance } from "../drivers/driver.ts";
import { withStore } from "../e2e/config-fixture.ts";
import { startPrometheus } from "../frameworks/applications.ts";
import { configOn, fetchText, superviseApplications } from "../frameworks/support.ts";
import { type Cluster, startCluster } from "../harness/cluster.ts";
import { connectGrpc } from "../harness/grpc-client.ts";
import { list } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { connect, watch } from "./support.ts";

/** For what waits on a probe or a poll. */
const SLOW = { timeoutMs: 45_000, intervalMs: 100 };

let cluster: Cluster;
const run = superviseApplications();

beforeAll(async () => {
  for (const sdk of ["java1", "java2", "java3", "rust"]) await buildDriver(sdk);
  cluster = await startCluster(withStore(3));
}, 1_200_000);
afterAll(() => cluster?.stop());

/** Listens on loopback until `close`, or the end of the test. */
async function listen(context, server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => socket.destroy())));
  await once(server.listen(0, "127.0.0.1"), "listening");
  function close() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  context.onTestFinished(close);
  return { port: server.address().port, close };
}

async function connectProvider(context, node) {
  const provider = await connectGrpc(node);
  context.onTestFinished(() => provider.close());
  return provider;
}

test.concurrent("Java 1.4 hears of changes by UDP when it cannot poll", async (context) => {
  const [a, b] = cluster.nodes;
  const provider = await connectProvider(context, b);
  const proxy = await listen(
    context,
    createServer((socket) => {
      const upstream = createConnection(a.port, "127.0.0.1").on("error", () => socket.destroy());
      socket.on("close", () => upstream.destroy());
      socket.pipe(upstream).pipe(socket);
    }),
  );
  const java = await connect(context, "java1", { ...a, address: `127.0.0.1:${proxy.port}` });
  await provider.register("udp", { ip: "127.0.0.1", port: 7001 });
  const { hears } = await watch(java, "udp");
  await hears([instance({ port: 7001 })]);

  proxy.close();
  // The second list is long enough to travel gzipped.
  for (const metadata of [{ note: "größer" }, { note: "x".repeat(900) }]) {
    await provider.register("udp", { ip: "127.0.0.1", port: 7002, metadata });
    await hears([instance({ port: 7002, metadata })]);
  }
  await expect(java.listServices(), "its HTTP calls fail").rejects.toThrow("java1 listServices");
});

test.concurrent("Java 3 fuzzy-watches services on other nodes", async (context) => {
  const [a, b, c] = cluster.nodes;
  const [onB, onC] = [await connectProvider(context, b), await connectProvider(context, c)];
  const address = { ip: "127.0.0.1", port: 7003 };
  await onB.register("fuzzy-before", address);
  await eventually(async () => expect((await list(a, "fuzzy-before")).hosts).toHaveLength(1));
  const { keys, events } = await (await connect(context, "java3", a)).fuzzyWatchServices("fuzzy-*");
  expect(keys).toEqual(["public@@DEFAULT_GROUP@@fuzzy-before"]);
  const hears = (...expected) =>
    eventually(() => expect(events.map((it) => `${it.changeType} ${it.serviceName}`)).toEqual(expected), SLOW);
  await hears("ADD_SERVICE fuzzy-before");

  await onC.register("not-fuzzy", address);
  await onC.register({ serviceName: "fuzzy-elsewhere", groupName: "blue" }, address);
  await onC.register("fuzzy-after", address);
  await hears("ADD_SERVICE fuzzy-before", "ADD_SERVICE fuzzy-after");
  await onB.deregister("fuzzy-before", address);
  await hears("ADD_SERVICE fuzzy-before", "ADD_SERVICE fuzzy-after", "DELETE_SERVICE fuzzy-before");
});

test.concurrent.for(["java1", "java2", "java3"])("%s registers a persistent instance", async (sdk, context) => {
  const [a, b, c] = cluster.nodes;
  const service = `database-${sdk}`;
  const database = await listen(context, createServer());
  const persistent = instance({ port: database.port, ephemeral: false });
  const registrar = await connect(context, sdk, a);
  await registrar.register(service, persistent);
  await registrar.kill();

  const observer = await connect(context, sdk, b);
  const { hears } = await watch(observer, service);
  await hears([persistent], SLOW);
  database.close();
  await hears([{ ...persistent, healthy: false }], SLOW);
  await observer.deregister(service, persistent);
  await eventually(async () => expect((await list(c, service)).hosts).toEqual([]));
});

test.concurrent("Rust registers, subscribes and reads a config", async (context) => {
  const [a, b, c] = cluster.nodes;
  const [provider, consumer] = await Promise.all([connect(context, "rust", a), connect(context, "rust", b)]);
  const { hears } = await watch(consumer, "crates");
  const [first, second] = [instance({ port: 7004, weight: 2.5, metadata: { note: "更大" } }), instance({ port: 7005 })];
  await provider.register("crates", first);
  await hears([first], SLOW);
  await consumer.register("crates", second);
  await hears([first, second], SLOW);
  await provider.deregister("crates", first);
  await hears([second], SLOW);

  const config = configOn(c, "crates.toml");
  await config.publish('name = "größer"');
  await eventually(async () => expect(await consumer.getConfig("crates.toml")).toBe('name = "größer"'));
  const { latest } = await consumer.listenConfig("crates.toml");
  // The SDK sends its listen later and ignores the reply, so it would learn of a change before that only in 60 s.
  const listeners = `${b.url}/nacos/v1/cs/configs/listener?dataId=crates.toml&group=DEFAULT_GROUP`;
  await eventually(async () => expect(await fetchText(listeners)).toContain("127.0.0.1"), SLOW);
  await config.publish('name = "next"');
  await eventually(() => expect(latest()).toBe('name = "next"'), SLOW);
});

test.concurrent("Prometheus finds its targets, scrapes them and drops them", async (context) => {
  const [a, b] = cluster.nodes;
  const exporter = await listen(
    context,
    createHttpServer((_request, response) => response.end("orders_total 3\n")),
  );
  const provider = await connectProvider(context, a);
  const service = { serviceName: "exporter", namespace: "monitored" };
  const target = { ip: "127.0.0.1", port: exporter.port, metadata: { "team.name": "checkout" } };
  await provider.register(service, target);

  const discovery = `${b.url}/nacos/prometheus/namespaceId/monitored`;
  const prometheus = await run(startPrometheus(discovery), ({ url }) => fetchText(`${url}/-/ready`));
  const targets = async () => JSON.parse(await fetchText(`${prometheus.url}/api/v1/targets`)).data.activeTargets;
  const scraped = { health: "up", labels: { instance: `127.0.0.1:${exporter.port}`, team_name: "checkout" } };
  await eventually(async () => expect(await targets()).toMatchObject([scraped]), SLOW);
  await provider.deregister(service, target);
  await eventually(async () => expect(await targets()).toEqual([]), SLOW);
});
