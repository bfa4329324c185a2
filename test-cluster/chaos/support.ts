import { renameSync, writeFileSync } from "node:fs";
import { expect, type TestContext } from "vitest";
import { type ClusterNode, type ClusterOptions, type NodeInfo, startCluster } from "../harness/cluster.ts";
import { connectGrpc } from "../harness/grpc-client.ts";
import { getV1, list, ownerOf } from "../harness/http.ts";
import { addressesOf, type Instance } from "../harness/nacos.ts";
import { eventually } from "../harness/wait.ts";

/** Asks for the wider matrix, which is too slow for every change. */
export const FULL = process.env.FULL === "1";
/** Longer than a gone node's orphans stay, so that a provider which only they kept listed is seen to drop out. */
export const PAST_ORPHANS_MS = 23_000;

const LOG_TAIL_CHARS = 4_000;

/** Starts a cluster that ends with the test, and prints its logs if that failed. */
export async function clusterFor({ onTestFinished, task }: TestContext, options?: ClusterOptions) {
  const cluster = await startCluster(options);
  onTestFinished(async () => {
    if (task.result?.state === "fail") {
      for (const node of cluster.nodes)
        console.error(`${task.name}: ${node.address}\n${node.logs().slice(-LOG_TAIL_CHARS)}`);
    }
    await cluster.stop();
  });
  return cluster;
}

/** Prints a measurement, which some reporters would hide if it went through the console. */
export function report(text: string): void {
  process.stdout.write(`${text}\n`);
}

export const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** The environment that makes a node load one of ./preloads. */
export const preload = (name: string) => ({
  NODE_OPTIONS: `--import=${new URL(`preloads/${name}.mjs`, import.meta.url)}`,
});

/** A running node never reads half of the file. */
export function replaceFile(path: string, text: string): string {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
  return path;
}

const writeOffset = (node: NodeInfo, offsetMs: number) => replaceFile(`${node.dataDir}.clock`, String(offsetMs));

/** The environment of a node whose wall clock starts this far off. */
export function skewedClock(node: NodeInfo, offsetMs: number) {
  return { ...preload("clock"), CLOCK_OFFSET_FILE: writeOffset(node, offsetMs) };
}

/** Sets the clock of a node that has `skewedClock`, and waits until its connection ids show that time. */
export async function stepClock(node: ClusterNode, offsetMs: number): Promise<void> {
  writeOffset(node, offsetMs);
  node.signal("SIGUSR2");
  await eventually(async () => {
    using client = await connectGrpc(node);
    const { connectionId } = await client.call("ServerCheckRequest");
    expect(Math.abs(Number.parseInt(connectionId, 10) - Date.now() - offsetMs)).toBeLessThan(10_000);
  });
}

export async function stopGracefully(node: ClusterNode): Promise<void> {
  const startMs = performance.now();
  expect(await node.kill("SIGTERM"), "the exit code").toBe(0);
  expect(performance.now() - startMs, "the time from SIGTERM to the exit").toBeLessThan(10_000);
}

export const metricsOf = (node: { url: string }) => getV1(node, "/operator/metrics", { onlyStatus: false });

/** The members among which a node shares out heartbeat clients, sorted. */
export async function membersSeenBy(node: { url: string }): Promise<string[]> {
  const owners = await Promise.all(
    Array.from({ length: 80 }, (_, at) => ownerOf(node, { ip: "127.0.0.1", port: at + 1 })),
  );
  return [...new Set(owners)].sort();
}

export function expectListed(nodes: { url: string }[], service: string, instances: Instance[], timeoutMs = 10_000) {
  const check = async () => {
    for (const node of nodes) {
      expect(addressesOf((await list(node, service)).hosts), node.url).toEqual(addressesOf(instances));
    }
  };
  return eventually(check, { timeoutMs, intervalMs: 100 });
}
