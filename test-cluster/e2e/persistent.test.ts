import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import { naming } from "../harness/grpc-client.ts";
import { deregister, list, ownerOf, register } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { expectListed, expectPushed, newInstance, sharedNodes, test } from "./fixture.ts";
import { api, OK, withStore } from "./naming-fixture.ts";

const nodes = sharedNodes(withStore);
const PERSISTENT = { ephemeral: false };

async function backend() {
  const state = { status: 200, requests: [] };
  const server = createServer(({ url, headers }, response) => {
    state.requests.push({ url, headers });
    response.writeHead(state.status, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return Object.assign(state, { server, instance: { ip: "127.0.0.1", port: server.address().port } });
}

const setChecker = (serviceName, healthChecker, more = {}) =>
  api(nodes[0], "PUT", "/v1/ns/cluster", {
    serviceName,
    clusterName: "DEFAULT",
    checkPort: 80,
    useInstancePort4Check: true,
    healthChecker,
    ...more,
  });

const expectHealth = (readers, service, expected) =>
  eventually(
    async () => {
      for (const node of readers)
        expect((await list(node, service)).hosts.map(({ healthy }) => healthy)).toEqual(expected);
    },
    { timeoutMs: 20_000, intervalMs: 100 },
  );

async function unchecked(serviceName) {
  expect(await api(nodes[0], "POST", "/v1/ns/service", { serviceName })).toEqual(OK);
  expect(await setChecker(serviceName, { type: "NONE" })).toEqual(OK);
}

test("a persistent instance outlives its gRPC connection, and leaves when it is deregistered", async ({
  service,
  connect,
}) => {
  const { instance } = await backend();
  const [provider, subscriber] = [await connect(nodes[0]), await connect(nodes[1])];
  expect(provider.pushes[0].body.abilityTable.supportPersistentInstanceByGrpc).toBe(true);
  await subscriber.subscribe(service);
  await provider.register(`${service}-marker`, newInstance());
  const reply = await provider.request("PersistentInstanceRequest", {
    ...naming(service),
    type: "registerInstance",
    instance,
  });
  expect(reply).toMatchObject({ type: "InstanceResponse", body: { success: true } });
  expect((await expectPushed(subscriber, service, [instance])).hosts[0].ephemeral).toBe(false);
  provider.close();
  await expectListed(nodes, `${service}-marker`, []);
  await deregister(nodes[2], service, instance);
  await expectListed(nodes, service, [instance]);
  await subscriber.call("PersistentInstanceRequest", { ...naming(service), type: "deregisterInstance", instance });
  await expectPushed(subscriber, service, []);
});

test("a service is wholly ephemeral or wholly persistent", async ({ service, connect }) => {
  await unchecked(service);
  const client = await connect(nodes[0]);
  const refused = await client.request("InstanceRequest", {
    ...naming(service),
    type: "registerInstance",
    instance: newInstance(),
  });
  expect(refused).toMatchObject({
    type: "ErrorResponse",
    body: { resultCode: 400, errorCode: 400, message: expect.stringMatching(/is persistent/) },
  });
  await expect(register(nodes[0], service, newInstance())).rejects.toThrow(/400.*is persistent/);
  await client.register(`${service}-e`, newInstance());
  await expect(register(nodes[0], `${service}-e`, newInstance(), PERSISTENT)).rejects.toThrow(/400.*is ephemeral/);
});

test("the HTTP checker sends its path and headers, follows no redirect, and needs three passes to recover", async ({
  service,
}) => {
  const target = await backend();
  await register(nodes[0], service, (await backend()).instance, PERSISTENT);
  const checker = { type: "http", path: "/ping?deep=1", headers: "X-Probe:yes|X-Time:12:30" };
  target.status = 301;
  expect(await setChecker(service, checker, { checkPort: target.instance.port, useInstancePort4Check: false })).toEqual(
    OK,
  );
  await expectHealth(nodes, service, [false]);
  expect(target.requests[0]).toMatchObject({ url: "/ping?deep=1", headers: { "x-probe": "yes", "x-time": "12:30" } });
  const failed = target.requests.length;
  target.status = 200;
  await expectHealth(nodes, service, [true]);
  expect(target.requests.length - failed).toBeGreaterThanOrEqual(3);
  expect(new Set(target.requests.map(({ url }) => url)).size).toBe(1);
});

test("health is set by hand only where no checker runs, and the protect threshold applies", async ({
  service,
  connect,
}) => {
  const instances = [newInstance(), newInstance()];
  await unchecked(service);
  for (const instance of instances) await register(nodes[0], service, instance, PERSISTENT);
  const setHealth = (more) =>
    api(nodes[0], "PUT", "/v1/ns/health/instance", { serviceName: service, ...instances[0], healthy: false, ...more });
  expect(await setHealth({ clusterName: "checked" })).toEqual({
    status: 400,
    body: expect.stringMatching(/still working/),
  });
  expect((await setHealth({ port: 9 })).status).toBe(404);
  expect(await setHealth()).toEqual(OK);
  await expectHealth(nodes, service, [false, true]);
  await expectListed(nodes, service, [instances[1]], { healthyOnly: true });

  const subscriber = await connect(nodes[2]);
  await subscriber.subscribe(service);
  expect(await api(nodes[0], "PUT", "/v1/ns/service", { serviceName: service, protectThreshold: 0.5 })).toEqual(OK);
  const guarded = { reachProtectionThreshold: true, hosts: [{ healthy: true }, { healthy: true }] };
  await eventually(() => expect(subscriber.lastList(service)).toMatchObject(guarded));
  expect(await list(nodes[0], service, { healthyOnly: true })).toMatchObject(guarded);
  expect((await api(nodes[0], "GET", "/v1/ns/instance", { serviceName: service, ...instances[0] })).body.healthy).toBe(
    false,
  );
});

test("TCP probing moves when its node dies, and instances and overrides survive a restart of all", async ({
  service,
}) => {
  const { instance, server } = await backend();
  await register(nodes[0], service, { ...instance, metadata: { zone: "a" } }, PERSISTENT);
  expect(await api(nodes[0], "PATCH", "/v1/ns/instance", { serviceName: service, ...instance, weight: 7 })).toEqual(OK);
  const owner = await ownerOf(nodes[0], instance);
  const others = nodes.filter(({ address }) => address !== owner);
  await nodes.find(({ address }) => address === owner).kill();
  server.close();
  await expectHealth(others, service, [false]);

  await Promise.all(others.map((node) => node.kill()));
  await Promise.all(nodes.map((node) => node.start()));
  for (const node of nodes) {
    expect((await list(node, service)).hosts).toMatchObject([
      { ...instance, weight: 7, healthy: false, metadata: { zone: "a" } },
    ]);
  }
});
