// What a user does with a deployment, from outside its hosts.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { assertSettled, startWorkload } from "../chaos/workload.ts";
import type { NodeInfo } from "../harness/cluster.ts";
import { eventually } from "../harness/wait.ts";

export const PATIENCE = { timeoutMs: 60_000, intervalMs: 250 };

export function nodeAt(host: string, name: string, index: number) {
  return { index, host, grpcPort: 9848, address: `${name}:8848`, url: `http://${host}:8848` };
}

/** Providers and subscribers on every node must lose nothing while `disturb` stops and starts the first one. */
export async function discoverThrough(nodes: NodeInfo[], disturb: () => Promise<void>): Promise<void> {
  const workload = startWorkload(nodes);
  const { ledger } = workload;
  const [moving] = nodes.map(workload.populate);
  await eventually(() => assertSettled(ledger.entries), PATIENCE);
  workload.startChurn();
  await disturb();
  const healedMs = performance.now();
  workload.stopChurn();
  await eventually(() => workload.assertAgreement(healedMs), { timeoutMs: 10_000 });
  await eventually(() => assertSettled(ledger.entries), PATIENCE);
  await eventually(() => assert.ok(moving.every(({ client }) => client.node()?.index > 0)), PATIENCE);
  await workload.stop();
  assert.deepEqual([...ledger.dropped.values(), ...ledger.revived.values()], []);
  console.log(`${ledger.listsChecked()} lists held every live provider.`);
}

const CONFIG = "dataId=orders.yaml&group=DEFAULT_GROUP";

export async function publishConfig({ url }: NodeInfo, content: string): Promise<void> {
  const body = new URLSearchParams({ content });
  const reply = await fetch(`${url}/nacos/v1/cs/configs?${CONFIG}`, { method: "POST", body });
  assert.equal(await reply.text(), "true");
}

export async function expectConfig(nodes: NodeInfo[], content: string): Promise<void> {
  for (const { url } of nodes) {
    const read = async () => (await fetch(`${url}/nacos/v1/cs/configs?${CONFIG}`)).text();
    await eventually(async () => assert.equal(await read(), content));
  }
}

/** Longer than a killed node's orphans stay. */
export const outlastOrphans = () => sleep(23_000);
