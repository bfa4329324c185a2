import { dirname, join } from "node:path";
import Database from "better-sqlite3";
import { expect } from "vitest";
import { deregister, lightBeat, list, register } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { expectListed, expectPushed, newInstance, sharedNodes, subscribeAndSettle, test } from "./fixture.ts";
import { api, OK, withStore } from "./naming-fixture.ts";

const nodes = sharedNodes({ size: 2, ...withStore });

const edit = (method, serviceName, { ip, port }, fields) =>
  api(nodes[0], method, "/v1/ns/instance", { serviceName, ip, port, ...fields });
const expectHosts = (service, hosts) =>
  eventually(async () => {
    for (const node of nodes) expect((await list(node, service)).hosts).toMatchObject(hosts);
  });

test("PUT over HTTP overrides an instance that registered by gRPC, and registering again does not undo it", async ({
  service,
  connect,
}) => {
  const instance = newInstance({ weight: 3, metadata: { kept: "1", changed: "1" } });
  const client = await connect(nodes[1]);
  await client.register(service, instance);
  await client.subscribe(service);
  await expectListed(nodes, service, [instance]);
  expect(await edit("PUT", service, instance, { enabled: false })).toEqual(OK);
  await expectPushed(client, service, []);
  expect(await edit("PUT", service, instance, { weight: 5, metadata: { changed: "2" } })).toEqual(OK);
  await client.register(service, { ...instance, weight: 9 });
  await expectHosts(service, [{ weight: 5, metadata: { kept: "1", changed: "2" } }]);
});

test("PATCH and the metadata batch change only what they name", async ({ service }) => {
  const [first, second] = [newInstance({ weight: 3, metadata: { own: "1" } }), newInstance()];
  for (const instance of [first, second]) await register(nodes[0], service, instance);
  const batch = (method, params) =>
    api(nodes[0], method, "/v1/ns/instance/metadata/batch", { serviceName: service, ...params });
  expect((await batch("PUT", { metadata: '{"a":"1","__proto__":"2"}' })).body.updated).toHaveLength(2);
  expect(await edit("PATCH", service, second, { weight: 4 })).toEqual(OK);
  const removed = await batch("DELETE", { metadata: "a=x,own=x", instances: [{ ip: first.ip, port: first.port }] });
  expect(removed.body).toEqual({ updated: [`${first.ip}:${first.port}:unknown:DEFAULT:ephemeral`] });
  const { hosts } = await list(nodes[0], service);
  expect(hosts.map(({ weight, metadata }) => [weight, JSON.stringify(metadata)])).toEqual([
    [3, '{"__proto__":"2","own":"1"}'],
    [4, '{"__proto__":"2","a":"1"}'],
  ]);
  expect(await batch("PUT", { metadata: "a=2", instances: "[{" })).toEqual({
    status: 400,
    body: expect.stringMatching(/instances/),
  });
  expect((await edit("PATCH", service, newInstance(), { weight: 4 })).status).toBe(404);
  expect(await edit("PUT", "absent", first, {})).toEqual({ status: 400, body: expect.stringMatching(/not found/) });
});

test.for(["gRPC", "a smaller batch", "HTTP"])(
  "after weight 0 and a deregistration by %s, the new weight applies",
  async (way, { service, connect }) => {
    const instance = newInstance();
    const [first, second] = [await connect(nodes[0]), await connect(nodes[1])];
    await (way === "HTTP" ? register(nodes[0], service, instance) : first.register(service, instance));
    expect(await edit("PUT", service, instance, { weight: 0 })).toEqual(OK);
    await expectHosts(service, [{ weight: 0 }]);
    if (way === "HTTP") await deregister(nodes[0], service, instance);
    else await (way === "gRPC" ? first.deregister(service, instance) : first.registerBatch(service, []));
    await second.register(service, { ...instance, weight: 2 });
    await expectHosts(service, [{ weight: 2 }]);
  },
);

test("a deregistration by a client that does not hold the instance leaves its override", async ({
  service,
  connect,
}) => {
  const instance = newInstance();
  await (await connect(nodes[0])).register(service, instance);
  await edit("PUT", service, instance, { weight: 0 });
  await (await connect(nodes[0])).deregister(service, instance);
  await deregister(nodes[0], service, instance);
  expect((await list(nodes[0], service)).hosts).toMatchObject([{ weight: 0 }]);
});

test("an operator's beat times win over the instance's", async ({ service }) => {
  const instance = newInstance();
  await register(nodes[0], service, instance);
  await edit("PATCH", service, instance, { metadata: { "preserved.heart.beat.interval": "1234" } });
  await eventually(async () => expect((await lightBeat(nodes[0], service, instance)).clientBeatInterval).toBe(1234));
});

test("a deregistration succeeds while the database is locked, and its override ends afterwards", async ({
  service,
  connect,
}) => {
  const instance = newInstance();
  const client = await connect(nodes[0]);
  await client.register(service, instance);
  await edit("PUT", service, instance, { weight: 0 });
  const database = new Database(join(dirname(nodes[0].dataDir), "muster.db"));
  database.exec("begin immediate");
  await client.deregister(service, instance);
  await client.register(service, { ...instance, weight: 2 });
  expect((await client.query(service)).hosts).toMatchObject([{ weight: 2 }]);
  database.close();
  await expectHosts(service, [{ weight: 2 }]);
});

test("with pushes switched off subscribers hear nothing, and switched on again they catch up", async ({
  service,
  connect,
}) => {
  const subscriber = await connect(nodes[1]);
  await subscribeAndSettle(subscriber, service);
  const flip = (value, entry = "pushEnabled") => api(nodes[0], "PUT", "/v1/ns/operator/switches", { entry, value });
  expect(await flip(false)).toEqual(OK);
  await eventually(async () =>
    expect((await api(nodes[1], "GET", "/v1/ns/operator/switches")).body.pushEnabled).toBe(false),
  );
  const instance = newInstance();
  await register(nodes[0], service, instance);
  await expectListed(nodes, service, [instance]);
  await subscriber.call("HealthCheckRequest");
  expect(subscriber.lists(service)).toHaveLength(2);
  expect(await flip(true)).toEqual(OK);
  await expectPushed(subscriber, service, [instance]);
  expect(await flip("maybe")).toEqual({ status: 400, body: expect.stringMatching(/value/) });
  expect(await flip(true, "warpDrive")).toEqual({ status: 400, body: expect.stringMatching(/pushEnabled/) });
});

test("a disabled instance is still disabled after its node is killed and it reconnects", async ({
  service,
  connect,
}) => {
  const instance = newInstance();
  await (await connect(nodes[0])).register(service, instance);
  await edit("PUT", service, instance, { enabled: false });
  await nodes[0].kill();
  await (await connect(nodes[1])).register(service, { ...instance, metadata: { again: "yes" } });
  await nodes[0].start();
  for (const node of nodes) {
    const { body } = await api(node, "GET", "/v3/admin/ns/instance/list", { serviceName: service });
    expect(body.data).toContainEqual(expect.objectContaining({ enabled: false, metadata: { again: "yes" } }));
    expect((await list(node, service)).hosts).toEqual([]);
  }
});
