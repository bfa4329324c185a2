// Starts nodes on what a release left.
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { skewedClock } from "../../chaos/support.ts";
import { type ClusterNode, startCluster } from "../../harness/cluster.ts";
import type { Build } from "../builds.ts";
import { fixtureOf } from "../fixtures.ts";

export const readFixture = <Content>(release: string, name: string): Content =>
  JSON.parse(readFileSync(fixtureOf(release, name), "utf8"));

/** A standalone node that is not yet started, and ends with the test. Its clock is set back, so nothing has expired. */
export async function nodeAt(nowMs: number, { command }: Build, args: string[]): Promise<ClusterNode> {
  const cluster = await startCluster({ size: 0, command, args });
  onTestFinished(cluster.stop);
  return cluster.addNode({ env: (node) => ({ ...skewedClock(node, nowMs - Date.now()), TZ: "UTC" }) });
}
