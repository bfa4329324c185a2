import { afterAll, beforeAll, expect, test } from "vitest";
import { instance } from "../drivers/driver.ts";
import { type Cluster, startCluster } from "../harness/cluster.ts";
import { eventually, throughout } from "../harness/wait.ts";
import { buildDrivers, connect, GRPC_SDKS, SDKS, watch } from "./support.ts";

let cluster: Cluster;

beforeAll(async () => {
  await buildDrivers();
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

test("Java registers on A, and Go on B and Python on C are told", async (context) => {
  const [a, b, c] = cluster.nodes;
  const [java, go, python] = await Promise.all([
    connect(context, "java3", a),
    connect(context, "go", b),
    connect(context, "python", c),
  ]);
  const watches = [await watch(go, "orders"), await watch(python, "orders")];

  const orders = instance({ port: 8080, weight: 2.5, metadata: { note: 'größer, 更大, "a&b=c" 🚀' } });
  await java.register("orders", orders);
  for (const { hears } of watches) await hears([orders]);
});

// The service never empties, because several SDKs discard an empty list.
test.concurrent.for(SDKS)("%s hears of an arrival, a change and a removal on another node", async (sdk, context) => {
  const [a, b] = cluster.nodes;
  const service = `life-${sdk}`;
  const port = 9000 + 10 * SDKS.indexOf(sdk);
  const [onA, onB] = await Promise.all([connect(context, sdk, a), connect(context, sdk, b)]);
  const stays = instance({ port });
  await onB.register(service, stays);
  const { hears } = await watch(onB, service);
  await hears([stays]);

  const visits = instance({ port: port + 1, metadata: { version: "1" } });
  await onA.register(service, visits);
  await hears([stays, visits]);

  const changed = { ...visits, weight: 0.5, metadata: { version: "2", note: "größer & 更大" } };
  await onA.register(service, changed);
  await hears([stays, changed]);
  await eventually(async () => expect(await onA.listInstances(service)).toEqual([stays, changed]));

  await onA.deregister(service, changed);
  await hears([stays]);
});

test.for(GRPC_SDKS)("%s unsubscribes, and its instance leaves when it is killed", async (sdk, context) => {
  const [a, , c] = cluster.nodes;
  const service = `leaving-${sdk}`;
  const [leaver, witness] = await Promise.all([connect(context, sdk, a), connect(context, "go", c)]);
  const stays = instance({ port: 7000 });
  await witness.register(service, stays);
  const [dropped, kept] = [await watch(leaver, service), await watch(witness, service)];
  await dropped.hears([stays]);
  await dropped.unsubscribe();

  const leaves = instance({ port: 7001 });
  await leaver.register(service, leaves);
  await kept.hears([stays, leaves]);
  await throughout(300, () => expect(dropped.latest()).toEqual([stays]));

  await leaver.kill();
  await kept.hears([stays]);
});
