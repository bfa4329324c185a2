// `muster drain` through the real command, on three real nodes.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { expectListed, newInstance, sharedNodes, test } from "../e2e/fixture.ts";
import { api, withStore } from "../e2e/naming-fixture.ts";
import { runMuster } from "../harness/command.ts";
import { list } from "../harness/http.ts";
import { addressesOf } from "../harness/nacos.ts";
import { eventually } from "../harness/wait.ts";
import { ask, callRoute } from "./operator-fixture.ts";

const nodes = sharedNodes(withStore);

const drain = (service, { ip, port }, ...flags) =>
  runMuster(["drain", service, `${ip}:${port}`, "--server", nodes[0].address, ...flags]);
const statesOf = async (service) =>
  (await ask(nodes[0], "subscribers", { service })).subscribers.map(({ state }) => state);

async function provide(connect, service, ...fields) {
  const instances = fields.map((one) => newInstance(one));
  const provider = await connect(nodes[1]);
  await provider.registerBatch(service, instances);
  await expectListed(nodes, service, instances);
  return { provider, instances };
}

test("it returns once a slow subscriber has acknowledged too, and names the polling ones", async ({
  service,
  connect,
}) => {
  const {
    instances: [leaving, staying],
  } = await provide(connect, service, {}, {});
  let hasAcked = false;
  function onPush({ body }) {
    if (body.serviceInfo?.hosts.length !== 1) return "accept";
    setTimeout(() => (hasAcked = true), 1_000);
    return { delayMs: 1_000 };
  }
  const subscribers = [await connect(nodes[0]), await connect(nodes[1]), await connect(nodes[2], { onPush })];
  for (const subscriber of subscribers) await subscriber.subscribe(service);
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  onTestFinished(() => void socket.close());
  await once(socket, "listening");
  const udp = { serviceName: service, udpPort: socket.address().port, app: "old-shop" };
  await api(nodes[1], "GET", "/v1/ns/instance/list", udp, { "user-agent": "Nacos-Java-Client:v1.4.8" });
  await list(nodes[2], service, { app: "script" });

  const { status, stdout } = await drain(service, leaving);
  expect([status, hasAcked]).toEqual([0, true]);
  for (const subscriber of subscribers)
    expect(addressesOf(subscriber.lastList(service).hosts)).toEqual(addressesOf([staying]));
  expect(stdout).toMatch(/polling +old-shop +Nacos-Java-Client/);
  expect(stdout).toMatch(
    /Drained .* 3 of 3 subscribers acknowledged a list without it\. \d polling subscribers cannot confirm/,
  );
  expect((await statesOf(service)).filter((state) => state !== "polling")).toEqual(["current", "current", "current"]);
  const { events } = await ask(nodes[2], "explain", { subject: service });
  expect(events.at(-1)).toMatchObject({ kind: "disabled", port: leaving.port, detail: "By a drain." });
});

test.for(["withhold", "refuse"])(
  "a subscriber that will %s its ack is named, and the drain fails",
  async (ack, { service, connect }) => {
    const {
      instances: [leaving, staying],
    } = await provide(connect, service, {}, {});
    await (await connect(nodes[1])).subscribe(service);
    await (await connect(nodes[2], { onPush: () => ack })).subscribe(service);
    const { status, stdout } = await drain(service, leaving, "--timeout", "1");
    expect(status).toBe(2);
    expect(stdout).toMatch(new RegExp(`127.0.0.1:\\d+ +behind .*Muster-Test-Client:v1 +all +${nodes[2].address}`));
    expect(stdout).toMatch(/Not confirmed: .* 1 of 2 subscribers acknowledged/);
    expect((await statesOf(service)).filter((state) => state !== "polling")).toEqual(["behind", "current"]);
    await expectListed(nodes, service, [staying]);
  },
);

test("losing its connection does not count as a subscriber's ack", async ({ service, connect }) => {
  const {
    instances: [leaving],
  } = await provide(connect, service, {}, {});
  const deaf = await connect(nodes[2], { onPush: () => "withhold" });
  await deaf.subscribe(service);
  const drained = drain(service, leaving, "--timeout", "3", "--json");
  await eventually(async () =>
    expect((await ask(nodes[2], "explain", { subject: service })).events.at(-1).kind).toBe("disabled"),
  );
  await ask(nodes[0], "drain", { service, ...leaving, timeoutMs: 100 });
  deaf.close();
  expect((await drained).json()).toMatchObject({ drained: false, waitingFor: [{ member: nodes[2].address }] });
});

test("an ack from before the instance came does not count", async ({ service, connect }) => {
  const {
    instances: [staying],
  } = await provide(connect, service, {});
  const stuck = await connect(nodes[2], {
    onPush: ({ body }) => (body.serviceInfo?.hosts.length === 2 ? "withhold" : "accept"),
  });
  await stuck.subscribe(service);
  await eventually(async () => expect(await statesOf(service)).toContain("current"));
  const leaving = newInstance();
  await (await connect(nodes[0])).register(service, leaving);
  await eventually(() => expect(addressesOf(stuck.lastList(service).hosts)).toEqual(addressesOf([staying, leaving])));
  expect(await ask(nodes[0], "drain", { service, ...leaving, timeoutMs: 300 })).toMatchObject({ drained: false });
});

test("it leaves a usable instance in each subscriber's clusters, unless forced", async ({ service, connect }) => {
  const { instances } = await provide(
    connect,
    service,
    { clusterName: "east" },
    { clusterName: "east", healthy: false },
    { clusterName: "west" },
  );
  await (await connect(nodes[2])).subscribe(service, "east");
  await (await connect(nodes[2], { onPush: () => "withhold" })).subscribe(service, "west");
  const refused = await drain(service, instances[0]);
  expect([refused.status, refused.stderr]).toEqual([4, expect.stringMatching(/the list for cluster east .* --force/)]);
  await expectListed(nodes, service, instances);
  const forced = await drain(service, instances[0], "--force", "--json");
  expect([forced.status, forced.json()]).toMatchObject([0, { drained: true, confirmed: 1, waitingFor: [] }]);
});

test("of two drains at once, only one may take the last but one", async ({ service, connect }) => {
  const { instances } = await provide(connect, service, {}, {});
  const answers = await Promise.all(instances.map((one, at) => callRoute(nodes[at], "drain", { service, ...one })));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
});

test("an instance that restarts at its address stays disabled until --undo, which leaves its own flag in force", async ({
  service,
  connect,
}) => {
  const {
    provider,
    instances: [pod],
  } = await provide(connect, service, {});
  await ask(nodes[0], "drain", { service, ...pod, force: true });
  provider.close();
  const restarted = await connect(nodes[2]);
  await restarted.register(service, pod);
  await eventually(async () =>
    expect((await ask(nodes[0], "instances", { service })).instances).toMatchObject([
      { enabled: false, owner: nodes[2].address },
    ]),
  );
  expect((await runMuster(["explain", service, "--server", nodes[0].address])).stdout).toMatch(
    /By a drain\. .*muster drain --undo/,
  );
  expect(await drain(service, pod, "--undo")).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Ended/) });
  await expectListed(nodes, service, [pod]);
  await restarted.register(service, { ...pod, enabled: false });
  await expectListed(nodes, service, []);
  expect(await ask(nodes[0], "undrain", { service, ...pod })).toEqual({ wasDisabled: false });
});

test("a wrong address is an error, not a drain", async ({ service }) => {
  const [absent, malformed] = await Promise.all([
    drain(service, newInstance()),
    drain(service, { ip: "127.0.0.2", port: "http" }),
  ]);
  expect([absent.status, absent.stderr]).toEqual([3, expect.stringContaining("has no instance at")]);
  expect([malformed.status, malformed.stderr]).toEqual([1, expect.stringContaining("write ip:port")]);
});

test("a member that has just died means not confirmed, until its subscribers have had time to move", async ({
  service,
  connect,
}) => {
  const {
    instances: [leaving],
  } = await provide(connect, service, {}, {});
  await nodes[2].kill("SIGKILL");
  const { status, stdout } = await drain(service, leaving, "--timeout", "1");
  expect([status, stdout]).toEqual([2, expect.stringContaining(`No confirmation came from ${nodes[2].address}.`)]);
  expect(await drain(service, leaving, "--timeout", "40")).toMatchObject({ status: 0 });
});
