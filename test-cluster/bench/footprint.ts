import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { startCluster } from "../harness/cluster.ts";
import { list, register } from "../harness/http.ts";
import { percentile, type Scenario } from "./scenario.ts";

const STARTS = 5;
const IDLE_MS = 2_000;

export const footprint: Scenario = {
  name: "footprint",
  description: `A standalone node with SQLite and a new data folder: the median of ${STARTS} starts`,
  async run() {
    const readyMs: number[] = [];
    const residentMib: number[] = [];
    for (let start = 0; start < STARTS; start++) {
      const startMs = performance.now();
      await using cluster = await startCluster({ size: 1 });
      readyMs.push(performance.now() - startMs);
      const [node] = cluster.nodes;
      assert(node);
      await register(node, "orders", { ip: "127.0.0.2", port: 1 });
      assert.equal((await list(node, "orders")).hosts.length, 1);
      await sleep(IDLE_MS);
      const status = await readFile(`/proc/${node.pid}/status`, "utf8");
      residentMib.push(Number(/VmRSS:\s*(\d+)/.exec(status)?.[1]) / 1024);
    }
    return [
      { label: "spawn to ready", value: percentile(readyMs, 50), unit: "ms", target: { atMost: 1_500 } },
      { label: "resident memory when idle", value: percentile(residentMib, 50), unit: "MiB", target: { atMost: 120 } },
    ];
  },
};
