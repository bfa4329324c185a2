import { beforeAll, expect, test } from "vitest";
import { instance } from "../drivers/driver.ts";
import { startCluster } from "../harness/cluster.ts";
import { getV1, list, ownerOf } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { buildDrivers, connect, SDKS, watch } from "./support.ts";

/** Once connected again, SDKs replay their work on a timer. Python's is the slowest, at 30 s. */
const RECONNECT = { timeoutMs: 45_000 };

beforeAll(buildDrivers);

/** A heartbeat client belongs to the node that its address hashes to, whichever node it talks to. */
async function instanceOwnedBy(node) {
  for (let port = 8000; port < 8100; port++) {
    if ((await ownerOf(node, instance({ port }))) === node.address) return instance({ port });
  }
  throw new Error(`None of 100 addresses hashes to ${node.address}.`);
}

/** Counts only what this run of the node owns. Lists would also show the orphans of its last run. */
async function ownedCount(node) {
  return (await getV1(node, "/operator/metrics", { onlyStatus: false })).responsibleInstanceCount;
}

test.for(SDKS)("%s registers and subscribes again after its node restarts", async (sdk, context) => {
  const cluster = await startCluster();
  context.onTestFinished(() => cluster.stop());
  const [a, b] = cluster.nodes;
  const [onA, onB] = await Promise.all([connect(context, sdk, a), connect(context, "go", b)]);
  const own = await instanceOwnedBy(a);
  const before = instance({ port: 9001 });
  await onA.register("orders", own);
  await onB.register("orders", before);
  await eventually(async () => expect((await list(a, "orders")).hosts).toHaveLength(2));
  const [watchOnA, watchOnB] = [await watch(onA, "orders"), await watch(onB, "orders")];
  await watchOnA.hears([own, before]);
  expect(await ownedCount(a)).toBe(1);

  await a.kill("SIGKILL");
  await expect(onA.listServices()).rejects.toThrow(`${sdk} listServices`);
  // While the SDK is paused, nothing can register: that shows the count to be blind to orphans.
  onA.signal("SIGSTOP");
  await a.start();
  expect(await ownedCount(a)).toBe(0);
  onA.signal("SIGCONT");
  await eventually(async () => expect(await ownedCount(a)).toBe(1), RECONNECT);

  // The first change could reach the SDK in the reply to its new subscription. The second one cannot.
  const after = instance({ port: 9002 });
  await onB.register("orders", after);
  await watchOnA.hears([own, after], RECONNECT);
  await watchOnB.hears([own, after]);
  await onB.deregister("orders", after);
  await watchOnA.hears([own]);
  await watchOnB.hears([own]);
  const listed = watchOnB.lists.map((hosts) => hosts.some(({ port }) => port === own.port));
  expect(listed.slice(listed.indexOf(true)), "whether each list since its first had the provider").not.toContain(false);
});
