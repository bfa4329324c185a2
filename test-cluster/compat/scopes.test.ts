import { afterAll, beforeAll, expect, test } from "vitest";
import { instance } from "../drivers/driver.ts";
import { type Cluster, startCluster } from "../harness/cluster.ts";
import { connectGrpc } from "../harness/grpc-client.ts";
import { list } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { buildDrivers, connect, GRPC_SDKS, SDKS, watch } from "./support.ts";

let cluster: Cluster;

beforeAll(async () => {
  await buildDrivers();
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

const portsOn = async (node, service, scope) => (await list(node, service, scope)).hosts.map(({ port }) => port).sort();

test.for(SDKS)("%s keeps namespaces, groups and clusters apart", async (sdk, context) => {
  const [a, b, c] = cluster.nodes;
  const namespace = `tenant-${sdk}`;
  const service = `billing-${sdk}`;
  const group = "blue";
  const [provider, consumer] = await Promise.all([
    connect(context, sdk, a, { namespace }),
    connect(context, sdk, b, { namespace }),
  ]);
  const east = instance({ port: 6001, cluster: "east" });
  await provider.register(service, east, { group });

  // Each neighbour differs from `east` in one of the three.
  const neighbours = await connectGrpc(c);
  context.onTestFinished(() => neighbours.close());
  const addNeighbour = (scope, port, clusterName) =>
    neighbours.register({ serviceName: service, ...scope }, { ip: "127.0.0.1", port, clusterName });
  await addNeighbour({ namespace: "public", groupName: group }, 6002, "east");
  await addNeighbour({ namespace, groupName: "green" }, 6003, "east");
  await addNeighbour({ namespace, groupName: group }, 6004, "west");
  await eventually(async () => {
    expect(await portsOn(b, service, { groupName: group })).toEqual([6002]);
    expect(await portsOn(b, service, { namespaceId: namespace, groupName: "green" })).toEqual([6003]);
    expect(await portsOn(b, service, { namespaceId: namespace, groupName: group })).toEqual([6001, 6004]);
  });

  const west = instance({ port: 6004, cluster: "west" });
  const { hears } = await watch(consumer, service, { group, clusters: ["east"] });
  await hears([east]);
  expect(await consumer.listInstances(service, { group })).toEqual([east, west]);
  expect(await consumer.listInstances(service, { group, clusters: ["west"] })).toEqual([west]);
  expect(await consumer.listInstances(service, { group, clusters: ["west", "east"] })).toEqual([east, west]);
  expect(await consumer.listInstances(service, { group: "green" })).toEqual([{ ...east, port: 6003 }]);
  expect(await consumer.listInstances(service)).toEqual([]);
});

test.for(SDKS)("%s lists the services of one group, page by page", async (sdk, context) => {
  const [a, b] = cluster.nodes;
  const group = `catalogue-${sdk}`;
  const others = await connectGrpc(a);
  context.onTestFinished(() => others.close());
  const address = { ip: "127.0.0.1", port: 5000 };
  await others.register({ serviceName: "other-group", groupName: "elsewhere" }, address);
  await others.register({ serviceName: "other-namespace", groupName: group, namespace: "elsewhere" }, address);
  const names = ["cart", "search", "stock"];
  for (const serviceName of names) await others.register({ serviceName, groupName: group }, address);

  const driver = await connect(context, sdk, b);
  await eventually(async () => expect((await driver.listServices({ group })).names.toSorted()).toEqual(names));
  const first = await driver.listServices({ group, page: 1, pageSize: 2 });
  const second = await driver.listServices({ group, page: 2, pageSize: 2 });
  expect([first.count, first.names.length, second.count]).toEqual([3, 2, 3]);
  expect([...first.names, ...second.names].sort()).toEqual(names);
});

test.for(GRPC_SDKS)("%s registers a batch, and replaces it with the next", async (sdk, context) => {
  const [a, , c] = cluster.nodes;
  const service = `batch-${sdk}`;
  const [provider, consumer] = await Promise.all([connect(context, sdk, a), connect(context, "go", c)]);
  const { hears } = await watch(consumer, service);
  const shards = [1, 2, 3, 4].map((n) => instance({ port: 4000 + n, weight: n, metadata: { shard: `${n}` } }));

  for (const batch of [shards.slice(0, 3), shards.slice(2)]) {
    await provider.batchRegister(service, batch);
    await hears(batch);
  }
});
