import { beforeAll, expect, test } from "vitest";
import { withStore } from "../e2e/config-fixture.ts";
import { buildApplication, startSpring } from "../frameworks/applications.ts";
import { configOn, fetchText, superviseApplications } from "../frameworks/support.ts";
import { startCluster } from "../harness/cluster.ts";
import { list } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";

const PATIENCE = { timeoutMs: 60_000, intervalMs: 100 };

const run = superviseApplications();

beforeAll(async () => void (await buildApplication("spring")));

test("Spring Cloud Alibaba calls by name, refreshes a bean, and stops calling a provider that is DOWN", async (context) => {
  const cluster = await startCluster(withStore(3));
  context.onTestFinished(() => cluster.stop());
  const [a, b, c] = cluster.nodes;
  const config = configOn(a, "storefront.properties");
  await config.publish("greeting=hello");

  // Each knows one node, so everything has to cross the cluster.
  const start = (name, node) =>
    run(startSpring(name, [node.address]), async ({ port }) =>
      expect((await list(c, name)).hosts).toContainEqual(expect.objectContaining({ ip: "127.0.0.1", port })),
    );
  const [first, second, consumer] = await Promise.all([start("stock", a), start("stock", b), start("storefront", c)]);

  // The balancer takes turns, so ten calls reach every provider that it knows.
  async function expectCallsToReach(...providers) {
    const ports = new Set();
    for (let call = 0; call < 10; call++) ports.add(Number(await fetchText(`${consumer.url}/call/stock`)));
    expect(ports).toEqual(new Set(providers.map(({ port }) => port)));
  }
  await eventually(() => expectCallsToReach(first, second), PATIENCE);

  const greeting = () => fetchText(`${consumer.url}/greeting`);
  expect(await greeting()).toBe("hello");
  await config.publish("greeting=welcome back");
  await eventually(async () => expect(await greeting()).toBe("welcome back"), PATIENCE);

  await fetchText(`${first.url}/status/DOWN`, { method: "POST" });
  await eventually(() => expectCallsToReach(second), PATIENCE);
  expect(await fetchText(`${first.url}/port`), "it still runs").toBe(String(first.port));
  await fetchText(`${first.url}/status/UP`, { method: "POST" });
  await eventually(() => expectCallsToReach(first, second), PATIENCE);
});
