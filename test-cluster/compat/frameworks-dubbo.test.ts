import { networkInterfaces } from "node:os";
import { afterAll, beforeAll, expect, test } from "vitest";
import { withStore } from "../e2e/config-fixture.ts";
import { buildApplication, DUBBO_HOST, startDubbo } from "../frameworks/applications.ts";
import { configOn, superviseApplications } from "../frameworks/support.ts";
import { type Cluster, startCluster } from "../harness/cluster.ts";
import { callV1, getV1, list } from "../harness/http.ts";
import { eventually, throughout } from "../harness/wait.ts";

const PATIENCE = { timeoutMs: 60_000, intervalMs: 100 };
/** A killed node's records stay listed for 20 s, and could hide a lost registration until then. */
const ORPHANS_GONE_MS = 20_000;
const GREETING = "hello from the config centre";
// Dubbo writes the "$" of a nested type as "___".
const INTERFACE = "greeting.Greeting___Greeter";
const SERVICES = { interface: `providers:${INTERFACE}:interface:`, application: "application-provider" };
const ROUTE_TO_NOWHERE = "configVersion: v3.0\nforce: true\nconditions: ['=> host = nowhere.test']\n";

const run = superviseApplications();

let cluster: Cluster;
/** A provider and a consumer of each level. The tests share them, since they are slow to start. */
let pairs = [];

beforeAll(async () => {
  await buildApplication("dubbo");
  cluster = await startCluster(withStore(3));
  await configOn(cluster.nodes[0], "dubbo.properties", "dubbo").publish(`greeting=${GREETING}`);
  pairs = await Promise.all(Object.keys(SERVICES).map(startPair));
});
afterAll(() => cluster?.stop());

const callsOf = (consumer) => [...consumer.output().matchAll(/^call: (.*)\n/gm)].map(([, outcome]) => outcome);
const expectLastCall = (consumer, outcome) =>
  eventually(() => expect(callsOf(consumer).at(-1), `the last call of ${consumer.name}`).toMatch(outcome), PATIENCE);

async function startPair(level) {
  const servers = cluster.nodes.map(({ address }) => address);
  const provider = await run(startDubbo("provider", level, servers), ({ output }) =>
    expect(output()).toMatch(/^providing$/m),
  );
  const consumer = await run(startDubbo("consumer", level, servers), (started) =>
    expect(callsOf(started)).not.toEqual([]),
  );
  return { level, service: SERVICES[level], provider, consumer };
}

async function expectRecords(node) {
  const { doms } = await getV1(node, "/service/list", { pageNo: 1, pageSize: 100 });
  expect(doms, "each provider registers at its own level only").not.toContain("interface-provider");
  expect(doms).not.toContain(`providers:${INTERFACE}:application:`);
  for (const { level, service, provider } of pairs) {
    const { hosts } = await list(node, service);
    expect(hosts).toMatchObject([{ ip: DUBBO_HOST, port: provider.port }]);
    const outside = Object.values(networkInterfaces())
      .flat()
      .filter(({ internal }) => !internal);
    for (const { address } of outside) expect(JSON.stringify(hosts)).not.toContain(address);
    const definition = configOn(node, `${INTERFACE}:${level}::provider:${provider.name}`, "dubbo");
    expect(JSON.parse(await definition.read()).methods).toMatchObject([{ name: "greet" }]);
  }
  expect((await configOn(node, INTERFACE, "mapping").read()).split(",")).toContain(SERVICES.application);
  const [{ metadata }] = (await list(node, SERVICES.application)).hosts;
  const described = await configOn(node, SERVICES.application, metadata["dubbo.metadata.revision"]).read();
  expect(JSON.parse(described).app).toBe(SERVICES.application);
}

async function expectConsumersToObey(node, { service, provider, consumer }) {
  const rule = configOn(node, `${consumer.name}.condition-router`, "dubbo");
  await rule.publish(ROUTE_TO_NOWHERE);
  await expectLastCall(consumer, /^failed, .*No provider available/);
  await rule.remove();
  await expectLastCall(consumer, GREETING);

  const disabled = { serviceName: service, ip: DUBBO_HOST, port: provider.port, enabled: false };
  expect(await callV1(node, "PUT", "/instance", disabled)).toEqual({ status: 200, text: "ok" });
  await expectLastCall(consumer, /^failed, .*No provider available/);
}

/** Counts only the instances of live connections. Lists would also show orphans. */
async function ownedCount(nodes) {
  const metrics = await Promise.all(nodes.map((node) => getV1(node, "/operator/metrics", { onlyStatus: false })));
  return metrics.reduce((sum, { responsibleInstanceCount }) => sum + responsibleInstanceCount, 0);
}

test("Dubbo uses one address as its registry, config centre and metadata centre", async () => {
  await eventually(() => expectRecords(cluster.nodes[2]), PATIENCE);
  for (const { consumer } of pairs) await expectLastCall(consumer, GREETING);
});

test("Dubbo fails no call, at either level, while each node in turn is killed and restarted", async () => {
  const { nodes } = cluster;
  function expectNoFailure() {
    for (const { consumer } of pairs) {
      expect(new Set(callsOf(consumer)), `the calls of ${consumer.name}`).toEqual(new Set([GREETING]));
    }
  }
  async function expectCallsToGoOn(survivors) {
    await eventually(async () => expect(await ownedCount(survivors)).toBe(pairs.length), PATIENCE);
    const targets = pairs.map(({ consumer }) => ({ consumer, count: callsOf(consumer).length + 40 }));
    for (const { consumer, count } of targets) {
      await eventually(() => expect(callsOf(consumer).length).toBeGreaterThan(count), PATIENCE);
    }
    expectNoFailure();
  }
  for (const node of nodes) {
    await node.kill("SIGKILL");
    await expectCallsToGoOn(nodes.filter((other) => other !== node));
    await node.start();
    await expectCallsToGoOn(nodes);
  }
  await throughout(ORPHANS_GONE_MS, expectNoFailure, 500);
  await expectCallsToGoOn(nodes);
});

// Coming last, it shows that consumers still listen after the restarts, and that a gap in a list would fail calls.
test("Dubbo's consumers obey a routing rule, and stop calling a disabled provider", async () => {
  await Promise.all(pairs.map((pair) => expectConsumersToObey(cluster.nodes[0], pair)));
});
