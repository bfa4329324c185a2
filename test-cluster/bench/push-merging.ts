import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { startCluster } from "../harness/cluster.ts";
import { connectGrpc, type GrpcClient } from "../harness/grpc-client.ts";
import { eventually } from "../harness/wait.ts";
import type { Scenario } from "./scenario.ts";

const CHANGES = 1000;
const PROVIDERS = 10;
// Spread over most of the second, since a shorter burst would be easier to merge.
const BURST_MS = 950;
const WARM_UP_BURSTS = 3;
// Longer than a push can be delayed, so that a late one is counted too.
const QUIET_MS = 1000;

export const pushMerging: Scenario = {
  name: "push-merging",
  description: `${CHANGES} changes to one service on A within a second, as a subscriber on B sees them`,
  async run() {
    await using cluster = await startCluster();
    const [a, b] = cluster.nodes;
    assert(a && b);
    using subscriber = await connectGrpc(b);
    const providers = await Promise.all(Array.from({ length: PROVIDERS }, () => connectGrpc(a)));
    try {
      for (let burst = 0; burst < WARM_UP_BURSTS; burst++) await measure(`warm-up-${burst}`, providers, subscriber);
      const { burstMs, pushes, lagMs } = await measure("burst", providers, subscriber);
      return [
        { label: "time to make the changes", value: burstMs, unit: "ms", target: { atMost: 1000 } },
        { label: "pushes received", value: pushes, unit: "", target: { atMost: 50 } },
        { label: "last register call to the final list", value: lagMs, unit: "ms" },
      ];
    } finally {
      for (const provider of providers) provider.close();
    }
  },
};

async function measure(service: string, providers: GrpcClient[], subscriber: GrpcClient) {
  // The two pushes that follow a subscribe are not the burst's.
  await subscriber.subscribe(service);
  await eventually(() => assert.equal(subscriber.lists(service).length, 2));

  const finalWeight = CHANGES / PROVIDERS;
  const startMs = performance.now();
  let lastCallAtMs = startMs;
  await Promise.all(
    providers.map(async (provider, index) => {
      for (let weight = 1; weight <= finalWeight; weight++) {
        const dueMs = startMs + (((weight - 1) * PROVIDERS + index) / CHANGES) * BURST_MS;
        if (dueMs > performance.now()) await sleep(dueMs - performance.now());
        lastCallAtMs = performance.now();
        await provider.register(service, { ip: "127.0.0.2", port: 8000 + index, weight });
      }
    }),
  );
  const burstMs = performance.now() - startMs;

  const weightsOf = (list?: { hosts: { weight: number }[] }) => list?.hosts.map(({ weight }) => weight);
  const expectFinalList = () =>
    assert.deepEqual(weightsOf(subscriber.lastList(service)), Array(PROVIDERS).fill(finalWeight));
  await eventually(expectFinalList);
  await sleep(QUIET_MS);
  expectFinalList();
  const lists = subscriber.lists(service).slice(2);
  const last = lists.at(-1);
  assert(last);
  assert.deepEqual(last.hosts, (await subscriber.query(service)).hosts, "The last push must equal a query.");
  return { burstMs, pushes: lists.length, lagMs: last.arrivedAtMs - lastCallAtMs };
}
