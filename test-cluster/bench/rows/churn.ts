import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../connection.ts";
import { type MusterNode, startMuster } from "../own-targets.ts";
import { defineRow } from "../row.ts";
import { median, rise } from "../statistics.ts";
import { MIB } from "../usage.ts";
import { configKey, instance, listIn, register, subscribe, untilListed } from "../workload.ts";

const DURATION_MS = 20 * 60_000;
const PER_SECOND = 50;
const LIFE_MS = 4_000;
/** Names, like addresses, are never used again, so whatever a node keeps by name shows as growth. */
const CLIENTS_PER_SERVICE = 5;
const READINGS = 60;

export const churn = defineRow({
  name: "churn",
  title: "For 20 minutes, 50 clients a second connect, register, subscribe, listen to a config, and leave 4 s later",
  on: "own nodes",
  once: true,
  timeoutMs: DURATION_MS + 120_000,
  figures: {
    heap: { label: "heap after collection, second half, worst node", unit: "MiB" },
    growth: { label: "its growth over that half, worst node", unit: "%", goals: [{ atMost: 5 }] },
  },

  async sample({ clients, launch, size, record }) {
    await using cluster = await startMuster(launch);
    const { nodes } = cluster;
    const [durationMs, lifeMs, readings] = size([DURATION_MS, LIFE_MS, READINGS], [2_000, 200, 4]);
    const count = (durationMs / 1000) * PER_SECOND;
    const serviceOf = (at: number) => `churn-${Math.floor(at / CLIENTS_PER_SERVICE)}`;

    async function live(at: number): Promise<void> {
      const [service, own] = [serviceOf(at), instance(at)];
      const client: Connection = await clients.connect(nodes[at % nodes.length] as MusterNode);
      let isListed = false;
      client.onPush = (json) => (isListed ||= listIn(json).hosts.some(({ ip }) => ip === own.ip));
      await subscribe(client, service);
      await register(client, service, own);
      await client.call("ConfigBatchListenRequest", {
        listen: true,
        configListenContexts: [{ ...configKey(service), md5: "" }],
      });
      await sleep(lifeMs);
      await clients.untilNone("client has not been pushed its own instance", () => Number(!isListed));
      // Half say goodbye, and half only vanish.
      if (at % 2 === 0) await register(client, service, own, "deregisterInstance");
      clients.drop(client);
    }

    const heaps = nodes.map((): number[] => []);
    async function readHeaps(): Promise<void> {
      for (const [at, node] of nodes.entries()) heaps[at]?.push((await node.probe("heapBytes")) / MIB);
    }
    await Promise.all([
      clients.onSchedule(count, (at) => (at * 1000) / PER_SECOND, live),
      clients.onSchedule(readings, (at) => ((at + 0.5) * durationMs) / readings, readHeaps),
    ]);
    for (const node of nodes) await untilListed(await clients.connect(node), serviceOf(count - 1), []);

    for (const mib of heaps) console.log(`  MiB: ${mib.map((value) => value.toFixed(1)).join(" ")}`);
    const halves = heaps.map((mib) => mib.slice(readings / 2));
    record("heap", Math.max(...halves.map(median)));
    record("growth", Math.max(...halves.map((mib) => (100 * rise(mib)) / median(mib))));
  },
});
