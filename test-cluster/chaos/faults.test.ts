import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { GRPC_SDKS } from "../compat/support.ts";
import { buildDriver, type Sdk, startDriver } from "../drivers/driver.ts";
import { eventually } from "../harness/wait.ts";
import { FAULTS, type Fault, KILL, ROLLING_RESTART } from "./faults.ts";
import { createLinks } from "./proxy.ts";
import { clusterFor, FULL, metricsOf, PAST_ORPHANS_MS, report, seconds } from "./support.ts";
import { assertSettled, startWorkload } from "./workload.ts";

// A run is mostly waiting.
vi.setConfig({ maxConcurrency: 6 });

const AGREE_WITHIN_MS = 10_000;
/** By then the providers are in every checkpoint. */
const WARM_UP_MS = 6_000;
/** After a move, the Python SDK registers and subscribes again only on a timer. Until then no node can tell it anything. */
const PYTHON_REDO_MS = 30_000;
/** About what three nodes give after the healing if every poll is slow. On a quiet machine it is over 150. */
const QUERIES_CHECKED_MIN = 30;
const PATIENCE = { timeoutMs: 90_000, intervalMs: 50 };

/** The victim is the node with that index, or the one that the SDK has connected to. */
function variantsOf(fault: Fault, at: number): (number | Sdk)[] {
  if (FULL) return [0, 1, 2, ...GRPC_SDKS];
  return fault === KILL || fault === ROLLING_RESTART ? ["java3", "go"] : [at % 3];
}

const runs = FAULTS.flatMap((fault, at) =>
  variantsOf(fault, at).map((variant) => ({
    name: `${fault.name}, ${typeof variant === "number" ? `node ${"ABC"[variant]}` : `SDK ${variant}`}`,
    fault,
    variant,
  })),
);
const rows = [["Fault", "Lists checked", "Live dropped", "Dead gone (from start)", "Agree (from healing)"]];

beforeAll(async () => {
  for (const { variant } of runs) if (typeof variant === "string") await buildDriver(variant);
});

afterAll(() => {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  report(`\n${rows.map((row) => row.map((cell, at) => cell.padEnd(widths[at])).join(" | ")).join("\n")}\n`);
});

async function connectedNode(nodes) {
  const metrics = await Promise.all(nodes.map(metricsOf));
  const connected = nodes.filter((_, at) => metrics[at].responsibleInstanceCount > 0);
  expect(connected).toHaveLength(1);
  return connected[0];
}

for (const { name, fault, variant } of runs) {
  test.concurrent(name, async (context) => {
    const links = createLinks();
    context.onTestFinished(links.close);
    const cluster = await clusterFor(context, fault.options?.(links));
    const { nodes } = cluster;
    const workload = startWorkload(nodes);
    const { ledger } = workload;
    context.onTestFinished(workload.stop);

    let victim = nodes[variant];
    if (typeof variant === "string") {
      const driver = await startDriver(variant, { servers: nodes.map(({ address }) => address) });
      context.onTestFinished(driver.kill);
      await workload.addDriver(driver);
      victim = await connectedNode(nodes);
    }
    const lasting = nodes.map(workload.populate);
    const doomed = await workload.addProvidersOwnedBy(victim);
    const founders = [...ledger.entries];
    workload.startChurn();
    await eventually(() => assertSettled(founders), PATIENCE);
    await sleep(WARM_UP_MS);

    ledger.listsByReader.clear();
    const startMs = performance.now();
    const running = fault.run({
      cluster,
      victim,
      others: nodes.filter((node) => node !== victim),
      links,
      workload,
      whereabouts: () => lasting[victim.index].map(({ client }) => client.node()),
    });
    for (const provider of doomed) provider.die();
    await running;
    const healedMs = performance.now();
    workload.stopChurn();

    const sdkLagMs = variant === "python" ? PYTHON_REDO_MS : 0;
    await eventually(() => workload.assertAgreement(healedMs, { withSdk: false }), PATIENCE);
    const agreeMs = performance.now() - healedMs;
    await eventually(() => workload.assertAgreement(healedMs), PATIENCE);
    const sdkAgreesMs = performance.now() - healedMs;
    await sleep(Math.max(0, PAST_ORPHANS_MS + sdkLagMs - sdkAgreesMs));
    await eventually(() => assertSettled(ledger.entries), PATIENCE);
    const goneMs = Math.max(...doomed.map(({ entry }) => entry.settledAtMs)) - startMs;
    const lastMs = performance.now();
    await eventually(() => workload.assertAgreement(lastMs));

    const { queries, subscribers } = workload.listsChecked();
    rows.push([name, `${ledger.listsChecked()}`, `${ledger.dropped.size}`, seconds(goneMs), seconds(agreeMs)]);
    expect(queries, "answers to queries checked since the fault began").toBeGreaterThanOrEqual(QUERIES_CHECKED_MIN);
    // The doomed providers left every subscriber's list.
    expect(subscribers.length, "subscribers").toBeGreaterThanOrEqual(lasting.length);
    expect(subscribers, "each subscriber's lists checked since the fault began").not.toContain(0);
    expect([...ledger.dropped.values()], "live providers dropped").toEqual([]);
    expect([...ledger.revived.values()], "ended providers that came back").toEqual([]);
    expect(agreeMs, "the time until the nodes agree").toBeLessThanOrEqual(AGREE_WITHIN_MS);
    expect(sdkAgreesMs, "the time until the SDK agrees").toBeLessThanOrEqual(AGREE_WITHIN_MS + sdkLagMs);
    const { deadGone } = fault;
    const limitMs = "afterStartMs" in deadGone ? deadGone.afterStartMs : healedMs - startMs + deadGone.afterHealingMs;
    expect(goneMs, "the time until the dead are gone").toBeLessThanOrEqual(limitMs + sdkLagMs);
  });
}
