import { expect } from "vitest";
import { naming } from "../harness/grpc-client.ts";
import { addressesOf } from "../harness/nacos.ts";
import { eventually } from "../harness/wait.ts";
import {
  defaultHost,
  defaultServiceInfo,
  expectListed,
  expectPushed,
  newInstance,
  SUCCESS,
  sharedNodes,
  test,
} from "./fixture.ts";

const nodes = sharedNodes();

// Nacos 2 and 3 spell this flag differently, so gRPC carries both.
const grpcServiceInfo = (name, hosts) => ({ ...defaultServiceInfo(name, hosts), allIps: false });

test("replies and pushes carry every field that some SDK needs, and no null", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  const instance = newInstance();
  const named = naming(service);
  const serviceInfo = grpcServiceInfo(service, [defaultHost(service, instance)]);
  const expectReply = async (request, fields, type, body) =>
    expect(await client.request(request, { ...named, ...fields })).toEqual({ type, body: { ...SUCCESS, ...body } });

  await expectReply("ServiceQueryRequest", {}, "QueryServiceResponse", {
    serviceInfo: grpcServiceInfo(service, []),
  });
  let type = "registerInstance";
  await expectReply("InstanceRequest", { type, instance }, "InstanceResponse", { type });
  await expectReply("ServiceQueryRequest", {}, "QueryServiceResponse", { serviceInfo });
  await expectReply("SubscribeServiceRequest", { subscribe: true }, "SubscribeServiceResponse", { serviceInfo });
  await expectPushed(client, service, [instance]);
  const push = client.pushes.at(-1);
  expect(push.type).toBe("NotifySubscriberRequest");
  expect(push.body).toEqual({ requestId: expect.stringMatching(/^\d+$/), headers: {}, module: "naming", serviceInfo });
  await expectReply("SubscribeServiceRequest", { subscribe: false }, "SubscribeServiceResponse", { serviceInfo });
  type = "deregisterInstance";
  await expectReply("InstanceRequest", { type, instance }, "InstanceResponse", { type });
  type = "batchRegisterInstance";
  await expectReply("BatchInstanceRequest", { type, instances: [instance] }, "BatchInstanceResponse", { type });
  const emptyPage = { groupName: "EMPTY", pageNo: 1, pageSize: 10 };
  await expectReply("ServiceListRequest", emptyPage, "ServiceListResponse", { count: 0, serviceNames: [] });
});

test("an instance reaches every node with its fields intact", async ({ service, connect }) => {
  const metadata = { zone: "东区 ☃", note: 'a "quote", a \\ and a\nline', "preserved.heart.beat.interval": "2000" };
  const instance = newInstance({ weight: 2.5, clusterName: "east-1", metadata });
  await (await connect(nodes[0])).register(service, { ...instance, instanceId: "chosen-id" });
  await expectListed(nodes, service, [instance]);
  for (const node of nodes) {
    const { hosts } = await (await connect(node)).query(service);
    expect(hosts).toMatchObject([{ ...instance, instanceId: "chosen-id", instanceHeartBeatInterval: 2000 }]);
    expect(hosts[0].metadata).toEqual(metadata);
  }
});

test("a connection has one slot per service, which each register or batch replaces", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  const [first, second, third, elsewhere] = [newInstance(), newInstance(), newInstance(), newInstance()];
  await client.register(`${service}-other`, elsewhere);
  await client.register(service, first);
  await expectListed(nodes, service, [first]);
  await client.register(service, second);
  await expectListed(nodes, service, [second]);
  await client.registerBatch(service, [first, third]);
  await expectListed(nodes, service, [first, third]);
  await client.registerBatch(service, [second, third]);
  await expectListed(nodes, service, [second, third]);
  await client.register(service, first);
  await expectListed(nodes, service, [first]);
  await client.registerBatch(service, []);
  await expectListed(nodes, service, []);
  await expectListed(nodes, `${service}-other`, [elsewhere]);
});

test("deregistering empties the caller's own slot, whatever address it names", async ({ service, connect }) => {
  const [client, other] = [await connect(nodes[0]), await connect(nodes[0])];
  const theirs = newInstance();
  await other.register(service, theirs);
  await client.registerBatch(service, [newInstance(), newInstance()]);
  await client.deregister(service, theirs);
  await client.deregister(service, theirs);
  expect(addressesOf((await client.query(service)).hosts)).toEqual(addressesOf([theirs]));
  await expectListed(nodes, service, [theirs]);
});

test("equal hosts are merged, and hosts that share only an address are not", async ({ service, connect }) => {
  const [first, second] = [await connect(nodes[0]), await connect(nodes[0])];
  const instance = newInstance();
  await first.register(service, instance);
  await second.register(service, instance);
  expect((await first.query(service)).hosts).toHaveLength(1);
  await second.register(service, { ...instance, weight: 3 });
  await expectListed(nodes, service, [instance, instance]);
  second.close();
  await expectListed(nodes, service, [instance]);
});

test("namespaces and groups keep services of one name apart", async ({ service, connect }) => {
  const [writer, reader] = [await connect(nodes[0]), await connect(nodes[1])];
  const places = [{}, { namespace: "staging" }, { groupName: "BLUE" }, { namespace: "staging", groupName: "BLUE" }];
  const entries = places.map((place) => [{ serviceName: service, ...place }, newInstance()]);
  for (const [name, instance] of entries) await writer.register(name, instance);
  for (const [name, instance] of entries) {
    const { groupName } = naming(name);
    const hosts = [{ ...instance, serviceName: `${groupName}@@${service}` }];
    await eventually(async () => expect(await reader.query(name)).toMatchObject({ name: service, groupName, hosts }));
  }
});

test.for(["", null, undefined])("the namespace and group %j are the defaults", async (blank, { service, connect }) => {
  const [writer, reader] = [await connect(nodes[0]), await connect(nodes[1])];
  const unnamed = { serviceName: service, namespace: blank, groupName: blank };
  const [first, second] = [newInstance(), newInstance()];
  await reader.subscribe(unnamed);
  await writer.register(service, first);
  await expectPushed(reader, service, [first]);
  await writer.register(unnamed, second);
  await expectListed(nodes, service, [second], { namespaceId: "public", groupName: "DEFAULT_GROUP" });
});

test("a cluster filter selects hosts, and is echoed as it was written", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  const [east, west, plain] = ["east", "west", ""].map((clusterName) => newInstance({ clusterName }));
  await client.registerBatch(service, [east, west, plain]);
  for (const [cluster, expected] of [
    ["", [east, west, plain]],
    ["east", [east]],
    ["west,east", [east, west]],
    ["DEFAULT", [plain]],
    ["north", []],
  ]) {
    const { clusters, hosts } = await client.query(service, { cluster });
    expect([clusters, addressesOf(hosts)]).toEqual([cluster, addressesOf(expected)]);
  }
});

test("disabled hosts are left out, and unhealthy ones only on request", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  const [weightless, unhealthy] = [newInstance({ weight: 0 }), newInstance({ healthy: false })];
  await client.registerBatch(service, [weightless, unhealthy, newInstance({ enabled: false })]);
  await expectListed(nodes, service, [weightless, unhealthy]);
  const { hosts } = await client.query(service);
  expect(hosts.toSorted((a, b) => a.port - b.port)).toMatchObject([weightless, unhealthy]);
  expect((await client.query(service, { healthyOnly: true })).hosts).toMatchObject([weightless]);
});

test("the service list pages through one group, and drops a service with no instances", async ({ connect }) => {
  const [writer, reader] = [await connect(nodes[0]), await connect(nodes[2])];
  const groupName = "PAGED";
  const names = ["a", "b", "c", "d", "e"];
  const instance = newInstance();
  await writer.register({ serviceName: "other-group", groupName: "PAGED_TOO" }, instance);
  await writer.register({ serviceName: "other-namespace", groupName, namespace: "staging" }, instance);
  await reader.subscribe({ serviceName: "only-watched", groupName });
  for (const serviceName of names) await writer.register({ serviceName, groupName }, instance);
  const page = (pageNo, pageSize = 2) =>
    reader.call("ServiceListRequest", { namespace: "", groupName, serviceName: "", selector: "", pageNo, pageSize });

  await eventually(async () => expect((await page(1)).count).toBe(5));
  const pages = await Promise.all([1, 2, 3, 4].map((pageNo) => page(pageNo)));
  expect(pages.map(({ count }) => count)).toEqual([5, 5, 5, 5]);
  expect(pages.map(({ serviceNames }) => serviceNames.length)).toEqual([2, 2, 1, 0]);
  expect(pages.flatMap(({ serviceNames }) => serviceNames).sort()).toEqual(names);
  // Dubbo asks for page 0, of the largest size that Java can name.
  expect(await page(0)).toEqual(pages[0]);
  expect((await page(0, 2 ** 31 - 1)).serviceNames.sort()).toEqual(names);

  await writer.deregister({ serviceName: "c", groupName }, instance);
  await eventually(async () => expect((await page(1, 10)).serviceNames.sort()).toEqual(["a", "b", "d", "e"]));
});

const NULLS = { instanceId: null, clusterName: null, serviceName: null, metadata: null };

test.for([
  ["nulls for unset fields", { ...NULLS, weight: null, healthy: null, enabled: null, ephemeral: null }],
  ["empty names", { instanceId: "", clusterName: "", serviceName: "" }],
  ["ephemeral: false, which this request ignores", { ephemeral: false }],
  ["output-only and unknown fields", { instanceHeartBeatInterval: 0, ipDeleteTimeout: 0, colour: { r: 1 } }],
])("an instance with %s gets the defaults", async ([, fields], { service, connect }) => {
  const client = await connect(nodes[0]);
  const instance = newInstance(fields);
  const envelope = { ...naming(service), requestId: null, headers: null, module: "" };
  await client.call("InstanceRequest", { ...envelope, type: "registerInstance", instance });
  const query = { ...envelope, cluster: null, healthyOnly: null, healthOnly: true, udpPort: null };
  const { serviceInfo } = await client.call("ServiceQueryRequest", query);
  expect(serviceInfo).toEqual(grpcServiceInfo(service, [defaultHost(service, instance)]));
});

test("metadata values that are not strings come back as strings", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  await client.register(service, newInstance({ metadata: { version: 2, ratio: 0.5, canary: true, unset: null } }));
  const [{ metadata }] = (await client.query(service)).hosts;
  expect(metadata).toMatchObject({ version: "2", ratio: "0.5", canary: "true" });
  for (const value of Object.values(metadata)) expect(value).toBeTypeOf("string");
});

test("the request names the service, and the instance's own name does not", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  await client.register(service, newInstance({ ip: "localhost", serviceName: `${service}-other` }));
  expect((await client.query(service)).hosts).toMatchObject([
    { ip: "localhost", serviceName: `DEFAULT_GROUP@@${service}` },
  ]);
  expect((await client.query(`${service}-other`)).hosts).toEqual([]);
});
