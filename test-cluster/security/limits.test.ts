// Past each `--max-*` limit, the caller gets a refusal that names it, nothing changes, and others are served.
import { once } from "node:events";
import { connect as connectTcp } from "node:net";
import { describe, expect } from "vitest";
import { expectListed, expectPushed, newInstance, sharedNodes, test } from "../e2e/fixture.ts";
import { api, OK } from "../e2e/naming-fixture.ts";
import { connectGrpc, naming, openGrpc } from "../harness/grpc-client.ts";
import { callV1 } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { begin, FORM, send } from "./raw.ts";

const flags = (limits: object) => Object.entries(limits).flatMap(([name, value]) => [`--max-${name}`, String(value)]);
const names = (flag: string, status: number) => ({ status, text: expect.stringContaining(flag) });

describe("sizes and counts", () => {
  const nodes = sharedNodes({
    size: 1,
    args: flags({
      "message-bytes": 4_000,
      "body-bytes": 2_000,
      nesting: 4,
      "metadata-length": 100,
      "instances-per-client": 2,
      "subscriptions-per-client": 2,
      polls: 1,
    }),
  });

  test("--max-message-bytes", async ({ connect, service }) => {
    const client = await connect(nodes[0]);
    const key = { dataId: service, group: "G" };
    await client.call("ConfigPublishRequest", { ...key, content: "small" });
    await expect(client.call("ConfigPublishRequest", { ...key, content: "x".repeat(4_000) })).rejects.toThrow(
      /RESOURCE_EXHAUSTED.*larger than max \(\d+ vs 4000\)/,
    );
    expect((await client.call("ConfigQueryRequest", key)).content).toBe("small");
  });

  test("--max-body-bytes", async ({ service: serviceName }) => {
    const post = (instance, length) =>
      callV1(nodes[0], "POST", "/instance", {}, { serviceName, ...instance, padding: "x".repeat(length) });
    const kept = newInstance();
    expect(await post(newInstance(), 2_000)).toEqual(names("--max-body-bytes", 413));
    expect((await post(kept, 1_800)).text).toBe("ok");
    await expectListed(nodes, serviceName, [kept]);
  });

  test("--max-nesting", async ({ connect, service }) => {
    const client = await connect(nodes[0]);
    const kept = newInstance({ extra: [["[[[{{{"]] });
    await client.register(service, kept);
    await expect(client.register(service, newInstance({ extra: [[[]]] }))).rejects.toThrow("--max-nesting");
    await expectListed(nodes, service, [kept]);
  });

  test("--max-metadata-length", async ({ connect, service: serviceName }) => {
    const client = await connect(nodes[0]);
    const kept = newInstance({ metadata: { k: "x".repeat(99) } });
    const metadata = { k: "x".repeat(100) };
    await client.register(serviceName, kept);
    await expect(client.register(serviceName, newInstance({ metadata }))).rejects.toThrow("--max-metadata-length");
    for (const [method, path, fields] of [
      ["POST", "/instance", newInstance()],
      ["PUT", "/instance", kept],
      ["PUT", "/service", { protectThreshold: 0 }],
    ]) {
      const reply = await callV1(nodes[0], method, path, { serviceName, ...fields, metadata });
      expect(reply, `${method} ${path}`).toEqual(names("--max-metadata-length", 400));
    }
    expect((await client.query(serviceName)).hosts).toMatchObject([kept]);
  });

  test("--max-instances-per-client", async ({ connect, service }) => {
    const [client, other] = [await connect(nodes[0]), await connect(nodes[0])];
    const [kept, others, beating] = [[newInstance(), newInstance()], newInstance(), newInstance()];
    await client.registerBatch(service, kept);
    await expect(client.registerBatch(service, [...kept, newInstance()])).rejects.toThrow("--max-instances-per-client");
    await expect(client.register("third", newInstance())).rejects.toThrow("--max-instances-per-client");
    await other.register(service, others);
    await expectListed(nodes, service, [...kept, others]);

    const post = (serviceName) => callV1(nodes[0], "POST", "/instance", { serviceName, ...beating });
    for (const name of ["first", "second", "second"]) expect((await post(name)).text).toBe("ok");
    expect(await post("third")).toEqual(names("--max-instances-per-client", 400));
    await expectListed(nodes, "third", []);
  });

  test("--max-subscriptions-per-client", async ({ connect, service }) => {
    const [client, other] = [await connect(nodes[0]), await connect(nodes[0])];
    for (const name of ["a", "b", "b"]) await client.subscribe(name);
    await expect(client.subscribe(service)).rejects.toThrow("--max-subscriptions-per-client");
    const instance = newInstance();
    await other.subscribe(service);
    await other.register(service, instance);
    await expectPushed(other, service, [instance]);
    expect(client.lists(service)).toEqual([]);
    await client.unsubscribe("a");
    await client.subscribe(service);
  });

  test("--max-polls", async ({ service: dataId }) => {
    const options = { method: "POST", headers: { ...FORM, "Long-Pulling-Timeout": "30000" } };
    const poll = () =>
      send(nodes[0].port, "/nacos/v1/cs/configs/listener", options, `Listening-Configs=${dataId}%02G%02%01`);
    const polls = [poll(), poll()];
    expect(await Promise.race(polls)).toEqual(names("--max-polls", 503));
    await api(nodes[0], "POST", "/v1/cs/configs", { dataId, group: "G", content: "new" });
    expect(await Promise.all(polls)).toContainEqual({ status: 200, text: `${dataId}%02G%01\n` });
  });
});

describe("--max-connections", () => {
  const nodes = sharedNodes({ size: 1, args: flags({ connections: 3 }) });

  test("on the gRPC port", async ({ connect, service }) => {
    const clients = [await connect(nodes[0]), await connect(nodes[0]), await connect(nodes[0])];
    using surplus = openGrpc(nodes[0]);
    await expect(surplus.register(service, newInstance())).rejects.toThrow("--max-connections");
    expect((await clients[0].query(service)).hosts).toEqual([]);
    surplus.close();
    clients[1].close();
    await eventually(async () => (await connectGrpc(nodes[0])).close());
  });

  test("on the HTTP port, where health is still answered", async ({ service }) => {
    const { port } = nodes[0];
    const list = `/nacos/v1/ns/instance/list?serviceName=${service}`;
    const early = begin(port, list);
    await once((await once(early.call, "socket"))[0], "connect");
    const idle = [connectTcp(port, "127.0.0.1"), connectTcp(port, "127.0.0.1")];
    await Promise.all(idle.map((socket) => once(socket, "connect")));
    const register = `/nacos/v1/ns/instance?serviceName=${service}&ip=127.0.0.2&port=1`;
    expect(await send(port, register, { method: "POST" })).toEqual(names("--max-connections", 503));
    expect((await send(port, "/healthz")).status).toBe(200);
    early.call.end();
    expect(JSON.parse((await early.reply).text).hosts).toEqual([]);
    for (const socket of idle) socket.destroy();
    await eventually(async () => expect((await send(port, list)).status).toBe(200));
  });
});

describe("--max-calls-per-second", () => {
  const nodes = sharedNodes({ size: 1, args: flags({ "calls-per-second": 10 }) });
  const times = (count: number, call: (at: number) => unknown) =>
    Promise.all(Array.from({ length: count }, (_, at) => call(at)));

  test("over gRPC it holds for one connection", async ({ connect, service }) => {
    const [client, other] = [await connect(nodes[0]), await connect(nodes[0])];
    const replies = await times(100, () => client.request("ServiceQueryRequest", naming(service)));
    const refused = replies.filter(({ body }) => !body.success);
    expect(refused.length).toBeGreaterThan(0);
    expect(refused.length).toBeLessThanOrEqual(81);
    for (const { body } of refused) expect(body.message).toContain("--max-calls-per-second");
    await client.call("HealthCheckRequest");
    await other.query(service);
  });

  test("it only delays a replay, and keeps its order", async ({ connect, service }) => {
    const [client, other] = [await connect(nodes[0]), await connect(nodes[0])];
    const startedAtMs = performance.now();
    const order = [];
    await times(40, (at) => client.register(service, { ip: "127.0.0.2", port: at }).then(() => order.push(at)));
    expect(performance.now() - startedAtMs).toBeGreaterThan(1_900);
    expect(order).toEqual([...Array(40).keys()]);
    expect((await other.query(service)).hosts).toMatchObject([{ port: 39 }]);
  });

  test("over HTTP it holds for one address, whatever that claims to forward", async ({ service: serviceName }) => {
    const replies = await times(100, (at) =>
      send(nodes[0].port, `/nacos/v1/ns/instance?serviceName=${serviceName}&ip=127.0.0.2&port=${at}`, {
        method: "POST",
        localAddress: "127.0.0.3",
        headers: { "x-forwarded-for": `127.1.0.${at}` },
      }),
    );
    expect(replies).toContainEqual(names("--max-calls-per-second", 429));
    const accepted = replies.flatMap(({ status }, port) => (status === 200 ? { ip: "127.0.0.2", port } : []));
    await expectListed(nodes, serviceName, accepted);
    expect(await api(nodes[0], "POST", "/v1/ns/instance", { serviceName, ...newInstance() })).toEqual(OK);
  });
});
