// Failure cases that need a story of their own.
import { dirname, join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { buildDriver, instance, type Sdk, startDriver } from "../drivers/driver.ts";
import { connectGrpc } from "../harness/grpc-client.ts";
import { list, register } from "../harness/http.ts";
import { addressesOf } from "../harness/nacos.ts";
import { eventually, throughout } from "../harness/wait.ts";
import {
  clusterFor,
  expectListed,
  membersSeenBy,
  metricsOf,
  preload,
  replaceFile,
  report,
  seconds,
  skewedClock,
  stepClock,
  stopGracefully,
} from "./support.ts";

vi.setConfig({ maxConcurrency: 6 });

const SDKS: Sdk[] = ["java3", "go", "python"];
/** The Python SDK repeats its calls on a 30 s timer. */
const REDO = { timeoutMs: 50_000, intervalMs: 100 };

beforeAll(async () => {
  for (const sdk of SDKS) await buildDriver(sdk);
});

function startDrivers({ onTestFinished }, nodes) {
  return Promise.all(
    SDKS.map(async (sdk) => {
      const driver = await startDriver(sdk, { servers: nodes.map(({ address }) => address) });
      onTestFinished(driver.kill);
      return driver;
    }),
  );
}

test.concurrent("listeners fire after moving to a node whose clock is 60 s slow", async (context) => {
  const { nodes } = await clusterFor(context, { env: (node) => skewedClock(node, node.index === 1 ? -60_000 : 0) });
  const [a, b, c] = nodes;
  await stepClock(b, -60_000);
  using provider = await connectGrpc(c);
  const [first, ...later] = [1, 2, 3].map((port) => instance({ port }));
  await provider.register("orders", { ip: first.ip, port: first.port });

  // SDKs pick a node at random, so B is down while they do.
  await stopGracefully(b);
  const watches = await Promise.all((await startDrivers(context, [a, b])).map((sdk) => sdk.subscribe("orders")));
  const allHear = (one, patience) =>
    eventually(() => expect(watches.map(({ latest }) => latest())).toEqual(SDKS.map(() => [one])), patience);
  await allHear(first, REDO);
  await b.start();
  await a.kill();
  await eventually(async () => expect((await metricsOf(b)).subscribeCount).toBe(SDKS.length), REDO);

  for (const next of later) {
    await provider.register("orders", { ip: next.ip, port: next.port });
    await allHear(next, { timeoutMs: 5_000 });
  }
});

test.concurrent("a paused SDK is gone within 20 s, and registers again once resumed", async (context) => {
  const { nodes } = await clusterFor(context);
  const drivers = await startDrivers(context, nodes);
  const instances = drivers.map((_, at) => instance({ port: 8000 + at }));
  await Promise.all(drivers.map((driver, at) => driver.register("orders", instances[at])));
  await expectListed(nodes, "orders", instances);

  // Their kernel keeps the sockets open, so the nodes get no FIN or RST.
  for (const driver of drivers) driver.signal("SIGSTOP");
  const pausedMs = performance.now();
  await expectListed(nodes, "orders", [], 20_000);
  report(`Silent clients were gone after ${seconds(performance.now() - pausedMs)}`);

  for (const driver of drivers) driver.signal("SIGCONT");
  await expectListed(nodes, "orders", instances, REDO.timeoutMs);
});

test.concurrent("nodes restart on new addresses, with look-ups failing for 60 s first", async (context) => {
  const nameOf = (node) => `node-${node.index}.test`;
  const idOf = (node) => `${nameOf(node)}:${node.port}`;
  const hostsFile = (node) => join(dirname(node.dataDir), "hosts.json");
  let hostOf = (_node) => "127.0.0.1";
  let resolves = true;
  function writeHosts(nodes) {
    const entries = resolves ? nodes.map((node) => [nameOf(node), hostOf(node)]) : [];
    return replaceFile(hostsFile(nodes[0]), JSON.stringify(Object.fromEntries(entries)));
  }
  const { nodes } = await clusterFor(context, {
    members: (_, all) => all.map(idOf),
    args: (node) => ["--host", hostOf(node), "--advertise", idOf(node), "--cluster-secret", "the same on all"],
    env: (_, all) => ({ ...preload("lookup"), HOSTS_FILE: writeHosts(all) }),
  });
  const ids = nodes.map(idOf);
  await eventually(async () => expect(await membersSeenBy(nodes[0])).toEqual(ids));

  await Promise.all(nodes.map(stopGracefully));
  hostOf = (node) => `127.0.16.${node.index + 1}`;
  resolves = false;
  for (const node of nodes) await node.start({ waitUntilReady: false });
  const moved = nodes.map((node) => ({ ...node, host: hostOf(node), url: `http://${hostOf(node)}:${node.port}` }));
  const outage = throughout(60_000, () => expect(list(moved[0], "unknown")).rejects.toThrow(), 1_000);
  const instances = nodes.map(({ index }) => ({ ip: "127.0.0.2", port: 8000 + index }));
  for (const [at, node] of moved.entries()) {
    const client = await eventually(() => connectGrpc(node), { timeoutMs: 40_000, intervalMs: 500 });
    context.onTestFinished(client.close);
    await client.register("orders", instances[at]);
  }
  await outage;
  for (const [at, node] of moved.entries()) {
    expect(node.logs()).toContain("ENOTFOUND");
    expect(addressesOf((await list(node, "orders")).hosts)).toEqual(addressesOf([instances[at]]));
  }

  resolves = true;
  writeHosts(nodes);
  await expectListed(moved, "orders", instances);
  for (const node of moved) await eventually(async () => expect(await membersSeenBy(node)).toEqual(ids));
});

test.concurrent("a node with another cluster secret stays apart, and both sides' logs say why", async (context) => {
  const secrets = ["first secret", "first secret", "second secret"];
  const { nodes } = await clusterFor(context, { env: ({ index }) => ({ MUSTER_CLUSTER_SECRET: secrets[index] }) });
  const [a, b, stranger] = nodes;
  const [ours, theirs] = [1, 2].map((port) => ({ ip: "127.0.0.2", port }));
  using client = await connectGrpc(a);
  await client.register("orders", ours);
  await register(stranger, "orders", theirs);
  await expectListed([a, b], "orders", [ours]);
  await throughout(6_000, async () => {
    await expectListed([a, b], "orders", [ours], 0);
    await expectListed([stranger], "orders", [theirs], 0);
  });

  for (const [node, peer] of [
    [a, stranger],
    [stranger, a],
  ]) {
    expect(node.logs()).toMatch(new RegExp(`"member":"${peer.address}".*cluster secrets differ`));
    expect(node.logs()).not.toMatch(/(first|second) secret/);
  }
});
