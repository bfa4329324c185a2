import { join } from "node:path";
import { type ConnectOptions, connect, type InstanceList, type MusterError, type StatusEvent } from "@muster/client";
import { beforeAll, expect, onTestFinished } from "vitest";
import { type ClusterNode, type NodeInfo, startCluster } from "../harness/cluster.ts";
import { list } from "../harness/http.ts";
import { present } from "../harness/present.ts";
import { createTempFolder } from "../harness/processes.ts";
import { eventually, type WaitOptions } from "../harness/wait.ts";

type Server = { address: string };

export const at = (port: number, more = {}) => ({ ip: "127.0.0.2", port, ...more });
export const portsOf = (instances: readonly { port: number }[]) =>
  instances.map(({ port }) => port).sort((a, b) => a - b);
export const failure = (code: string, message = /./) => ({
  name: "MusterError",
  code,
  message: expect.stringMatching(message),
});

/** Nodes that share a database. */
export function startNodes(size: number) {
  const args = ({ dataDir }: NodeInfo) => (size > 1 ? ["--db", `sqlite:${join(dataDir, "..", "muster.db")}`] : []);
  return startCluster({ size, args });
}

/** Nodes for all of a file's tests. The array is filled before the first. */
export function sharedNodes(size: number) {
  const nodes: ClusterNode[] = [];
  beforeAll(async () => {
    const cluster = await startNodes(size);
    nodes.push(...cluster.nodes);
    return cluster.stop;
  });
  return nodes;
}

export function scratch() {
  const folder = createTempFolder();
  onTestFinished(folder.remove);
  return folder.path;
}

/** A client that is closed after the test, with a record of its events. */
export async function open(nodes: Server | Server[], options: Partial<ConnectOptions> = {}) {
  const client = await connect({ servers: [nodes].flat().map(({ address }) => address), ...options });
  onTestFinished(() => client.close());
  const warnings: MusterError[] = [];
  const statuses: StatusEvent[] = [];
  client.on("warning", (warning) => warnings.push(warning));
  client.on("status", (event) => statuses.push(event));
  return Object.assign(client, { warnings, statuses });
}

/** An array that gains each of the watch's updates. */
export function record<Update>(watch: AsyncIterable<Update>) {
  const updates: Update[] = [];
  void (async () => {
    for await (const update of watch) updates.push(update);
  })();
  return updates;
}

/** Waits until the node itself, asked over HTTP, lists just these ports. */
export function listed(node: NodeInfo, service: string, ports: number[], options: WaitOptions = {}) {
  return eventually(async () => expect(portsOf((await list(node, service)).hosts)).toEqual(ports), options);
}

export function lastHas(updates: InstanceList[], ports: number[], stale = false) {
  return eventually(() => {
    expect(updates.at(-1)?.stale).toBe(stale);
    expect(portsOf(present(updates.at(-1)).instances)).toEqual(ports);
  });
}
