// Sends the same requests to a Nacos server and to a new Muster node, and prints how the answers differ.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startCluster } from "../harness/cluster.ts";
import { openGrpc } from "../harness/grpc-client.ts";
import { present } from "../harness/present.ts";
import { eventually } from "../harness/wait.ts";
import { ask, type Difference, differences, type Server } from "./answers.ts";
import { DELIBERATE } from "./deliberate.ts";
import { parseNacosAddress } from "./nacos-address.ts";
import { requestsIn } from "./requests.ts";

/** Nacos shows a write some 500 ms after it has answered, and gives no sign of when. */
const SETTLE_MS = 1_000;
const READ = /^GET |listener$|(Query|List|Listen|SubscribeService)Request$/;

async function reach(node: { url: string; grpcPort: number }): Promise<Server & Disposable> {
  const grpc = openGrpc(node);
  await grpc.call("ServerCheckRequest");
  // A client that sends no abilities gets no acknowledgement, so it asks until its stream is known.
  grpc.setUp();
  await eventually(() => grpc.call("HealthCheckRequest"));
  return { url: node.url, grpc, [Symbol.dispose]: grpc.close };
}

async function compare(nacos: Server, muster: Server) {
  const rows = requestsIn(`compare-${randomBytes(4).toString("hex")}`);
  const found: Difference[] = [];
  let written = false;
  for (const row of rows) {
    const reads = READ.test(row[1]);
    if (reads && written) await sleep(SETTLE_MS);
    written = !reads;
    found.push(...differences(row, ...(await Promise.all([ask(nacos, row), ask(muster, row)]))));
  }
  return { count: rows.length, found };
}

const { values, positionals } = parseArgs({ options: { all: { type: "boolean" } }, allowPositionals: true });
using nacos = await reach(parseNacosAddress(positionals[0]));
await using cluster = await startCluster({ size: 1 });
using muster = await reach(present(cluster.nodes[0]));
const { count, found } = await compare(nacos, muster);

let unexplained = 0;
for (const difference of found) {
  const reason = Object.entries(DELIBERATE).find(([, covers]) => covers(difference))?.[0];
  if (!reason) unexplained++;
  if (reason && !values.all) continue;
  const { request, path, nacos = "nothing", muster = "nothing" } = difference;
  console.log(`${request} ${path}: Nacos ${nacos}, Muster ${muster}${reason ? ` [${reason}]` : ""}`);
}
console.log(`${count} requests: ${found.length - unexplained} deliberate differences, ${unexplained} others.`);
process.exitCode = unexplained === 0 ? 0 : 1;
