// `migrate` keeps its ledger as a config in the database. A standalone Muster stands in for the Nacos.
import { type ClusterNode, startCluster } from "../../harness/cluster.ts";
import { runMuster } from "../../harness/command.ts";
import { ADMIN, callerAt } from "../admin.ts";
import type { Build } from "../builds.ts";

export const NAMESPACE = "moved";
export const LEDGERS = "muster-migrate";

/** Gives a source one item of each kind that the ledger tracks. Each value depends on `edition`. */
async function fillSource(source: ClusterNode, edition: number): Promise<void> {
  const call = callerAt(source, "none");
  const service = { namespaceId: NAMESPACE, serviceName: "stock" };
  const metadata = { edition: String(edition) };
  const check = { checkPort: 80, useInstancePort4Check: true, healthChecker: { type: "NONE" } };
  await call("PUT /nacos/v1/ns/operator/switches", { entry: "healthCheckEnabled", value: false });
  await call("POST /nacos/v1/console/namespaces", { customNamespaceId: NAMESPACE, namespaceName: `Moved${edition}` });
  await call("POST /nacos/v1/cs/configs", { tenant: NAMESPACE, group: "G", dataId: "stock", content: edition });
  await call("POST /nacos/v1/ns/service", { ...service, protectThreshold: 0.5, metadata });
  await call("POST /nacos/v1/ns/instance", { ...service, ip: "127.0.0.4", port: 80, ephemeral: false, metadata });
  await call("PUT /nacos/v1/ns/cluster", { ...service, clusterName: "DEFAULT", ...check, metadata });
}

export async function startSource({ command }: Build, edition: number) {
  const cluster = await startCluster({ size: 0, command });
  const node = await cluster.addNode();
  await node.start();
  await fillSource(node, edition);
  return { address: node.address, [Symbol.asyncDispose]: cluster.stop };
}

export function runMigrate(build: Build, from: { address: string }, to: { address: string }) {
  const sides = ["--from", from.address, "--server", to.address, "--password", ADMIN.password];
  return runMuster(["migrate", ...sides, "--namespace", NAMESPACE, "--json"], build);
}
