import { expect } from "vitest";
import { naming } from "../harness/grpc-client.ts";
import { callV1, list, register } from "../harness/http.ts";
import { expectListed, expectPushed, newInstance, sharedNodes, test } from "./fixture.ts";

const nodes = sharedNodes({ size: 2 });
const METADATA_MAX = 32 * 1024;
const metadataOfSize = (size) => ({ key: "v".repeat(size - "key".length) });

/** Each case gives a fault, the naming fields and instance fields that cause it, and what the error must mention. */
const BROKEN_LIMITS = [
  ["a port above 65535", {}, { port: 65536 }, /port/i],
  ["a negative port", {}, { port: -1 }, /port/i],
  ["a space in the ip", {}, { ip: "127.0.0.2 x" }, /\bip\b/i],
  ["a bad cluster", {}, { clusterName: "east/1" }, /cluster/i],
  ["too much metadata", {}, { metadata: metadataOfSize(METADATA_MAX + 1) }, /metadata/i],
  ["a space in the service name", { serviceName: "my orders" }, {}, /service/i],
  ["a service name that starts with @", { serviceName: "@orders" }, {}, /service/i],
  ["a long service name", { serviceName: "s".repeat(513) }, {}, /service/i],
  ["a bad group", { groupName: "my group" }, {}, /group/i],
  ["a bad namespace", { namespace: "my/space" }, {}, /namespace/i],
];
const BAD_VALUES = [
  ["no service name", { serviceName: undefined }, {}, /service/i],
  ["no ip", {}, { ip: undefined }, /\bip\b/i],
  ["no port", {}, { port: undefined }, /port/i],
  ["a word for a port", {}, { port: "http" }, /port/i],
  ["a fraction for a port", {}, { port: 80.5 }, /port/i],
  ["a word for a weight", {}, { weight: "heavy" }, /weight/i],
  ["a timeout below the beat interval", {}, { metadata: { "preserved.heart.beat.timeout": "10" } }, /beat/i],
];

/** Gives the service an instance of each kind, and returns a check that the node still holds exactly what it did. */
async function populate(service, client) {
  const [connected, beating] = [newInstance(), newInstance()];
  await client.register(service, connected);
  await register(nodes[0], service, beating);
  const state = async () => [
    (await list(nodes[0], service)).hosts,
    (await client.call("ServiceListRequest", { ...naming(""), pageNo: 1, pageSize: 1000 })).serviceNames.filter(
      (name) => !name.startsWith("service-"),
    ),
  ];
  const before = await state();
  return { connected, beating, expectUnchanged: async () => expect(await state()).toEqual(before) };
}

test.for([...BROKEN_LIMITS, ...BAD_VALUES])("gRPC refuses %s", async (fault, { service, connect }) => {
  const [, names, fields, cause] = fault;
  const client = await connect(nodes[0]);
  const { connected, expectUnchanged } = await populate(service, client);
  const instance = { ...connected, weight: 5, ...fields };
  const reply = await client.request("InstanceRequest", {
    ...naming(service),
    ...names,
    type: "registerInstance",
    instance,
  });
  expect(reply.body).toMatchObject({ success: false, errorCode: 400, message: expect.stringMatching(cause) });
  if (BROKEN_LIMITS.includes(fault)) {
    // A typed failure, which SDKs neither retry nor blame on the connection.
    const message = expect.stringMatching(/^Param check invalid:/);
    expect(reply).toMatchObject({ type: "InstanceResponse", body: { resultCode: 500, message } });
  }
  await expectUnchanged();
});

test.for([
  ...BROKEN_LIMITS,
  ...BAD_VALUES,
  ["a weight above 10000", {}, { weight: 10001 }, /weight/i],
  ["malformed metadata", {}, { metadata: '{"zone":' }, /metadata/i],
])("HTTP refuses %s", async ([, { namespace, ...names }, fields, cause], { service, connect }) => {
  const { beating, expectUnchanged } = await populate(service, await connect(nodes[0]));
  const form = { serviceName: service, namespaceId: namespace, ...names, ...beating, weight: 5, ...fields };
  const reply = await callV1(nodes[0], "POST", "/instance", {}, form);
  expect(reply).toEqual({ status: 400, text: expect.stringMatching(cause) });
  await expectUnchanged();
});

test.for([
  ["malformed JSON", "InstanceRequest", Buffer.from('{"serviceName":'), 502, /JSON/],
  ["bytes that are not text", "InstanceRequest", Buffer.from([0xff, 0xfe, 0x00]), 502, /JSON/],
  ["an unknown request type", "TeleportRequest", {}, 302, /TeleportRequest/],
  ["a request type that every object has", "constructor", {}, 302, /constructor/],
])("gRPC answers %s with an ErrorResponse", async ([, type, body, errorCode, cause], { service, connect }) => {
  const client = await connect(nodes[0]);
  const { expectUnchanged } = await populate(service, client);
  expect(await client.request(type, body)).toMatchObject({
    type: "ErrorResponse",
    body: { errorCode, success: false, message: expect.stringMatching(cause) },
  });
  await expectUnchanged();
});

test("an unknown operation, or a batch with one bad instance, changes nothing", async ({ service, connect }) => {
  const client = await connect(nodes[0]);
  const { expectUnchanged } = await populate(service, client);
  const unknown = await client.request("InstanceRequest", { ...naming(service), type: "x", instance: newInstance() });
  expect(unknown.body).toMatchObject({ errorCode: 400, message: expect.stringMatching(/type/) });
  await expect(client.registerBatch(service, [newInstance(), newInstance({ port: 70000 })])).rejects.toThrow(/port/);
  await expectUnchanged();
});

test("malformed messages on the stream leave the node serving", async ({ service, connect }) => {
  const [sender, client] = [await connect(nodes[0]), await connect(nodes[0])];
  const { connected, beating, expectUnchanged } = await populate(service, client);
  for (const type of ["NotifySubscriberResponse", "ConnectionSetupRequest", "TeleportResponse"]) {
    for (const text of ["{", "null", ""]) sender.send(type, Buffer.from(text));
  }
  await sender.request("HealthCheckRequest");
  await client.subscribe(service);
  await expectPushed(client, service, [connected, beating]);
  await expectUnchanged();
});

// The Python and Rust SDKs cannot parse these failures, and so hide their message, unless the fields are there.
test.for([
  ["ServiceListRequest", "ServiceListResponse", { count: 0, serviceNames: [] }],
  ["ServiceQueryRequest", "QueryServiceResponse", { serviceInfo: { hosts: [], cacheMillis: expect.any(Number) } }],
  ["SubscribeServiceRequest", "SubscribeServiceResponse", { serviceInfo: { hosts: [], name: expect.any(String) } }],
])("a refused %s still has its required fields", async ([request, type, fields], { service, connect }) => {
  const body = { ...naming(service), namespace: "my/space", subscribe: true, pageNo: 1, pageSize: 10 };
  const reply = await (await connect(nodes[0])).request(request, body);
  expect(reply).toMatchObject({ type, body: { resultCode: 500, errorCode: 400, success: false, ...fields } });
});

test("HTTP names a malformed beat, a missing page and an unknown route", async ({ service, connect }) => {
  const { expectUnchanged } = await populate(service, await connect(nodes[0]));
  const beat = await callV1(nodes[0], "PUT", "/instance/beat", { serviceName: service, beat: '{"ip":' });
  expect(beat).toEqual({ status: 400, text: expect.stringMatching(/beat/) });
  const page = await callV1(nodes[0], "GET", "/service/list", { pageSize: 10 });
  expect(page).toEqual({ status: 400, text: expect.stringMatching(/pageNo/) });
  expect(await callV1(nodes[0], "GET", "/teleport")).toEqual({ status: 501, text: expect.stringMatching(/teleport/) });
  await expectUnchanged();
});

test("a persistent instance of an ephemeral service is refused, and is not taken for an ephemeral one", async ({
  service,
  connect,
}) => {
  const client = await connect(nodes[0]);
  const { expectUnchanged } = await populate(service, client);
  const instance = newInstance({ ephemeral: false });
  const cause = expect.stringMatching(/persistent/i);
  const overHttp = await callV1(nodes[0], "POST", "/instance", { serviceName: service, ...instance });
  expect(overHttp).toEqual({ status: 400, text: cause });
  const request = { ...naming(service), type: "registerInstance", instance };
  const overGrpc = await client.request("PersistentInstanceRequest", request);
  expect(overGrpc.body).toMatchObject({ success: false, errorCode: 400, message: cause });
  await expectUnchanged();
});

test.for([
  ["keys that objects inherit", JSON.parse('{"__proto__":"a","constructor":"b","toString":"c","toJSON":"d"}')],
  ["exactly 32 KiB", metadataOfSize(METADATA_MAX)],
])("metadata of %s is plain data on every node", async ([, metadata], { service, connect }) => {
  const [connected, beating] = [newInstance({ metadata }), newInstance({ metadata })];
  await (await connect(nodes[0])).register(service, connected);
  // The npm SDK puts even long metadata in the query.
  await register(nodes[0], service, beating);
  await expectListed(nodes, service, [connected, beating]);
  for (const node of nodes) {
    for (const host of (await list(node, service)).hosts) {
      expect(Object.entries(host.metadata).sort()).toEqual(Object.entries(metadata).sort());
    }
  }
});

test("names that objects inherit are plain names", async ({ connect }) => {
  const name = "__proto__";
  const instance = newInstance({ clusterName: "constructor" });
  await (await connect(nodes[0])).register({ serviceName: name, groupName: name, namespace: name }, instance);
  await expectListed(nodes, name, [instance], { groupName: name, namespaceId: name, clusters: "constructor" });
});
