// Reads the steady providers from every node that is meant to be serving, for as long as the upgrade runs.
import { setTimeout as sleep } from "node:timers/promises";
import type { ClusterNode } from "../../harness/cluster.ts";
import type { ServiceInfo } from "../../harness/nacos.ts";
import { callerAt } from "../admin.ts";
import { lacksASteadyProvider, STEADY } from "./applications.ts";

const READS_MAX = 6_000;
const PAUSE_MS = 50;

export function watchNode(node: ClusterNode, token: string) {
  const call = callerAt(node, token);
  const faults: string[] = [];
  let lists = 0;
  let isStopped = false;
  /** Odd from the signal until the node is ready again. A read may fail only if it overlaps that time. */
  let turn = 0;

  async function watch(): Promise<void> {
    for (let reads = 0; reads < READS_MAX && !isStopped; reads++) {
      const turnAtStart = turn;
      try {
        const { hosts } = await call<ServiceInfo>("GET /nacos/v1/ns/instance/list", { serviceName: STEADY });
        lists++;
        if (lacksASteadyProvider(hosts)) faults.push(`${node.address} listed only ${JSON.stringify(hosts)}`);
      } catch (error) {
        if (turn === turnAtStart && turn % 2 === 0) faults.push(`${node.address} failed a read: ${error}`);
      }
      await sleep(PAUSE_MS);
    }
  }

  const watching = watch();
  return {
    faults,
    lists: () => lists,
    async excuseDuring(restart: () => Promise<void>): Promise<void> {
      turn++;
      await restart();
      turn++;
    },
    stop(): Promise<void> {
      isStopped = true;
      return watching;
    },
  };
}
