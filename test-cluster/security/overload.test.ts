// Under a 512 MiB heap, a client that floods or stalls is cut off while another's registrations and pushes go on.
import { connect as connectTcp } from "node:net";
import { beforeAll, expect, onTestFinished } from "vitest";
import { expectPushed, newInstance, sharedNodes, test } from "../e2e/fixture.ts";
import { connectGrpc, naming } from "../harness/grpc-client.ts";
import { eventually } from "../harness/wait.ts";
import { begin, expectCutOff, FORM, frame, MIB, rawGrpc, send } from "./raw.ts";

const nodes = sharedNodes({
  size: 1,
  args: ["--max-calls-per-second", "200"],
  env: { NODE_OPTIONS: "--max-old-space-size=512" },
});
const LARGE = { dataId: "large", group: "G" };
const PORT_FULL = "holds the most";

beforeAll(async () => {
  using client = await connectGrpc(nodes[0]);
  await client.call("ConfigPublishRequest", { ...LARGE, content: "x".repeat(8 * MIB) });
});

/** Registers and awaits the push, again and again, from before `trouble` starts until after it ends. */
async function whileAnotherIsServed(service: string, trouble: () => Promise<unknown>) {
  using client = await connectGrpc(nodes[0]);
  await client.subscribe(service);
  async function round() {
    const instance = newInstance();
    await client.register(service, instance);
    await expectPushed(client, service, [instance]);
  }
  let isOver = false;
  async function rounds() {
    while (!isOver) await round();
  }
  await Promise.all([rounds(), trouble().finally(() => (isOver = true))]);
  await round();
  expect(client.endCode()).toBeUndefined();
}

function halfMessage(bytes: number): Buffer {
  const half = Buffer.alloc(bytes);
  half.writeUInt32BE(bytes + MIB, 1);
  return half;
}

test("a client that floods with calls", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const client = await rawGrpc(nodes[0]);
    const query = frame("ServiceQueryRequest", naming(service));
    for (let sent = 0; sent < 20_000 && client.isOpen(); sent += 250) {
      const calls = Array.from({ length: 250 }, () => client.open().end(query).resume());
      await Promise.all(calls.map((call) => new Promise((resolve) => call.once("close", resolve))));
    }
    await expectCutOff(nodes[0], client, "--max-calls-per-second");
  }));

test("a client that floods its stream", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const client = await rawGrpc(nodes[0]);
    client.stream.write(Buffer.concat(Array(10_000).fill(frame("NotifySubscriberResponse", { requestId: "0" }))));
    await expectCutOff(nodes[0], client, "--max-calls-per-second");
  }));

test("a client that never reads its responses", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const client = await rawGrpc(nodes[0]);
    for (let at = 0; at < 300; at++) client.open().end(frame("ConfigQueryRequest", LARGE));
    await expectCutOff(nodes[0], client, "unread");
  }));

test("a client that half-sends large messages", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const client = await rawGrpc(nodes[0]);
    const half = halfMessage(24 * MIB);
    for (let at = 0; at < 7; at++) client.open().write(half);
    await expectCutOff(nodes[0], client, "half sent");
  }));

test("a client that spreads half-sent messages over several connections", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const clients = await Promise.all([1, 2, 3].map(() => rawGrpc(nodes[0])));
    const half = halfMessage(24 * MIB);
    for (const client of clients) for (let at = 0; at < 4; at++) client.open().write(half);
    const check = () => expect(clients.filter((client) => client.isOpen())).toHaveLength(2);
    await eventually(check, { timeoutMs: 30_000 });
    await expectCutOff(
      nodes[0],
      clients.find((client) => !client.isOpen()),
      PORT_FULL,
    );
  }));

test("an HTTP client that half-sends large bodies", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const half = Buffer.alloc(60 * MIB, "x");
    const options = { method: "POST", headers: { ...FORM, "content-length": 70 * MIB } };
    const uploads = Array.from({ length: 5 }, () => begin(nodes[0].port, "/nacos/v1/cs/configs", options));
    for (const { call } of uploads) call.write(half);
    expect((await Promise.race(uploads.map(({ reply }) => reply))).status).toBe(0);
    await eventually(() => expect(nodes[0].logs()).toMatch(new RegExp(`"ip":"127.0.0.1".*${PORT_FULL}`)));
  }));

test("an HTTP client that sends many requests ahead of their answers", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const socket = connectTcp(nodes[0].port, "127.0.0.1");
    onTestFinished(() => void socket.destroy());
    socket.write("GET /nacos/v2/cs/config?dataId=large&group=G HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(200));
    let tail = "";
    for await (const chunk of socket) tail = tail.slice(-500) + chunk.subarray(-1_000);
    expect(tail).toContain("at most 8 requests unanswered");
  }));

test("a form of millions of fields is refused, and one of millions of spaces is read", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    const post = (filler: string) =>
      send(nodes[0].port, "/nacos/v1/cs/configs", { method: "POST", headers: FORM }, Buffer.alloc(30 * MIB, filler));
    expect(await post("a&")).toMatchObject({ status: 400, text: expect.stringContaining("10000 fields") });
    expect(await post("a+")).toMatchObject({ status: 400, text: expect.stringContaining("dataId") });
  }));

test("a list of very many bad entries is refused", ({ service }) =>
  whileAnotherIsServed(service, async () => {
    using client = await connectGrpc(nodes[0]);
    await expect(client.registerBatch(service, Array(490_000).fill({}))).rejects.toThrow("over 100000 entries");
    await expect(client.registerBatch(service, Array(100_000).fill({}))).rejects.toThrow("instances.0.ip");
  }));
