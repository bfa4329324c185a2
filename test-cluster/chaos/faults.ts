// Each fault is a story that ends with the cluster healed. faults.test.ts runs it under load and judges it.

import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Cluster, ClusterNode, ClusterOptions, NodeInfo } from "../harness/cluster.ts";
import { present } from "../harness/present.ts";
import { eventually, throughout } from "../harness/wait.ts";
import type { createLinks } from "./proxy.ts";
import { membersSeenBy, replaceFile, skewedClock, stepClock, stopGracefully } from "./support.ts";
import type { Workload } from "./workload.ts";

type Links = ReturnType<typeof createLinks>;

interface Scene {
  cluster: Cluster;
  victim: ClusterNode;
  others: [ClusterNode, ClusterNode];
  links: Links;
  workload: Workload;
  /** The nodes that the victim's lasting gRPC providers are on now. */
  whereabouts(): (NodeInfo | undefined)[];
}

export interface Fault {
  name: string;
  options?: (links: Links) => ClusterOptions;
  /** Two of the victim's providers die as the fault begins. They must be gone this long after its start or its end. */
  deadGone: { afterStartMs: number } | { afterHealingMs: number };
  run(scene: Scene): Promise<void>;
}

const HOUR_MS = 3_600_000;
/** Longer than every deadline but the one for a silent node's orphans. */
const PARTITION_MS = 35_000;
/** 20 s as orphans, with time to notice. */
const ORPHANS_END_MS = 25_000;
/** 30 s without a beat, with time to notice. */
const LEASE_ENDS_MS = 35_000;

const startAll = (nodes: ClusterNode[]) => Promise.all(nodes.map((node) => node.start()));

function expectMoved({ victim, whereabouts }: Scene): void {
  for (const node of whereabouts()) expect(node?.address ?? victim.address).not.toBe(victim.address);
}

async function crash(scene: Scene, nodes: ClusterNode[]): Promise<void> {
  await Promise.all(nodes.map((node) => node.kill("SIGKILL")));
  await sleep(ORPHANS_END_MS);
  expectMoved(scene);
  await startAll(nodes);
}

const isDegraded = async ({ url }: NodeInfo) => JSON.parse(await (await fetch(`${url}/readyz`)).text()).degraded;

function writeMembers(members: NodeInfo[]): string {
  const lines = members.map(({ address }) => `${address}\n`);
  return replaceFile(join(dirname(present(members[0]).dataDir), "cluster.conf"), lines.join(""));
}

async function expectMembers(members: NodeInfo[]): Promise<void> {
  const expected = members.map(({ address }) => address).sort();
  for (const node of members) await eventually(async () => expect(await membersSeenBy(node)).toEqual(expected));
}

export const KILL: Fault = {
  name: "SIGKILL of one node",
  deadGone: { afterStartMs: ORPHANS_END_MS },
  run: (scene) => crash(scene, [scene.victim]),
};

export const ROLLING_RESTART: Fault = {
  name: "rolling restart",
  deadGone: { afterHealingMs: ORPHANS_END_MS },
  async run({ victim, others }) {
    for (const node of [victim, ...others]) {
      await stopGracefully(node);
      await node.start();
    }
  },
};

export const FAULTS: Fault[] = [
  {
    name: "SIGSTOP for 40 s",
    deadGone: { afterHealingMs: LEASE_ENDS_MS },
    async run(scene) {
      scene.victim.signal("SIGSTOP");
      await sleep(40_000);
      expectMoved(scene);
      scene.victim.signal("SIGCONT");
    },
  },
  {
    name: "one node cut off",
    options: ({ members }) => ({ members }),
    deadGone: { afterHealingMs: 10_000 },
    async run({ victim, others, links }) {
      for (const other of others) links.cut(victim, other);
      await sleep(PARTITION_MS);
      expect(await Promise.all([victim, ...others].map(isDegraded))).toEqual([true, false, false]);
      links.heal();
    },
  },
  {
    name: "only A-B cut",
    options: ({ members }) => ({ members }),
    deadGone: { afterStartMs: LEASE_ENDS_MS },
    async run({ victim: a, others: [b], links, workload }) {
      links.cut(a, b);
      // Each change has 10 s to reach B's subscriber, from the first moment of the cut to the last.
      await throughout(PARTITION_MS, async () => {
        const { entry, leave } = workload.addProvider("gRPC", a);
        await eventually(() => expect(workload.heardBy(b)).toContain(entry.address), { timeoutMs: 10_000 });
        await leave();
        await eventually(() => expect(workload.heardBy(b)).not.toContain(entry.address), { timeoutMs: 10_000 });
      });
      expect(b.logs()).toContain(`"member":"${a.address}","reason":"It did not answer in time."`);
      links.heal();
    },
  },
  {
    name: "clocks 60 s apart, one stepped by an hour each way",
    options: () => ({ env: (node) => skewedClock(node, present([0, -60_000, 60_000][node.index])) }),
    deadGone: { afterStartMs: LEASE_ENDS_MS },
    async run({ victim }) {
      for (const offsetMs of [HOUR_MS, -HOUR_MS]) {
        await stepClock(victim, offsetMs);
        await sleep(8_000);
      }
      await stepClock(victim, 0);
    },
  },
  {
    name: "3 to 5 members and back",
    options: () => ({ members: [], args: (_, nodes) => ["--members-file", writeMembers(nodes)] }),
    deadGone: { afterHealingMs: ORPHANS_END_MS },
    async run({ cluster, victim, others, workload }) {
      const [stays, goes] = [await cluster.addNode(), await cluster.addNode()];
      await startAll([stays, goes]);
      await expectMembers(cluster.nodes);
      for (const node of [stays, goes]) workload.populate(node);
      await sleep(10_000);
      writeMembers([...others, stays]);
      expect(await Promise.all([victim.exited(), goes.exited()])).toEqual([0, 0]);
      await expectMembers([...others, stays]);
    },
  },
  KILL,
  {
    name: "SIGKILL of two nodes",
    deadGone: { afterStartMs: ORPHANS_END_MS },
    run: (scene) => crash(scene, [scene.victim, scene.others[0]]),
  },
  ROLLING_RESTART,
  {
    name: "SIGTERM of all nodes",
    deadGone: { afterHealingMs: ORPHANS_END_MS },
    async run({ cluster }) {
      await Promise.all(cluster.nodes.map(stopGracefully));
      await startAll(cluster.nodes);
    },
  },
  {
    name: "SIGKILL of all nodes",
    deadGone: { afterHealingMs: ORPHANS_END_MS },
    async run({ cluster, workload }) {
      await Promise.all(cluster.nodes.map((node) => node.kill("SIGKILL")));
      // The checkpoints may lack this much.
      workload.ledger.unsettleLast(5_000);
      await startAll(cluster.nodes);
    },
  },
];
