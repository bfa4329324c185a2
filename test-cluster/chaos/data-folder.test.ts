// The fixture is what a standalone node of release 0.1 left. It saved "orders", and in a later slice "billing".
import { cp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connectGrpc } from "../harness/grpc-client.ts";
import { list } from "../harness/http.ts";
import { clusterFor, skewedClock, stopGracefully } from "./support.ts";

const FIXTURE = new URL("../upgrade/fixtures/0.1/data-folder/", import.meta.url);
const saved = JSON.parse(await readFile(new URL("node.json", FIXTURE), "utf8"));
const checkpoint = await readFile(new URL("checkpoint", FIXTURE));

const ORDERS = [
  { ip: "127.0.0.2", port: 8001, weight: 2.5, clusterName: "east", metadata: { owner: "订单" } },
  { ip: "127.0.0.2", port: 8002, weight: 1, clusterName: "DEFAULT", metadata: {} },
];
const BILLING = [{ ip: "127.0.0.3", port: 9001 }];
const DAMAGED = "The checkpoint is damaged";

/** A stopped node with the fixture as its data, but for `files`. Its clock reads `ageMs` after the last save. */
async function nodeWith(context, files = {}, ageMs = 1_000) {
  const env = (node) => skewedClock(node, saved.checkpointAtMs + ageMs - Date.now());
  const cluster = await clusterFor(context, { size: 0, env, args: ["--advertise", "127.0.0.1:8848"] });
  const node = await cluster.addNode();
  await cp(FIXTURE, node.dataDir, { recursive: true });
  for (const [name, content] of Object.entries(files)) await writeFile(join(node.dataDir, name), content);
  return node;
}

const hostsOf = async (node, service) => (await list(node, service)).hosts.toSorted((a, b) => a.port - b.port);

function edited(edit) {
  const bytes = Buffer.from(checkpoint);
  edit(bytes);
  return bytes;
}

const flipBitIn = (text) =>
  edited((bytes) => {
    bytes[bytes.indexOf(text)] ^= 1;
  });

test.concurrent("a data folder in format 1 opens with its providers, generation and clock", async (context) => {
  const node = await nodeWith(context);
  await node.start();
  expect(await hostsOf(node, "orders")).toMatchObject(ORDERS);
  expect(await hostsOf(node, "billing")).toMatchObject(BILLING);
  expect((await list(node, "orders")).lastRefTime).toBeGreaterThanOrEqual(saved.clockFloorMs);
  expect(node.logs()).toContain(`"generation":${saved.generation + 1},`);
  expect(node.logs()).not.toContain("damaged");
});

test.concurrent("a checkpoint that is over 10 min old is not used", async (context) => {
  const node = await nodeWith(context, {}, 601_000);
  await node.start();
  expect(await hostsOf(node, "orders")).toEqual([]);
});

test.concurrent.for([
  ["cut short in its last slice", checkpoint.subarray(0, -5), ORDERS],
  ["with a wrong bit in its last slice", flipBitIn("billing"), ORDERS],
  ["with a wrong bit in an earlier slice", flipBitIn("orders"), []],
  ["cut short in its header", checkpoint.subarray(0, 10), []],
  ["that is empty", "", []],
  ["full of zeros", Buffer.alloc(checkpoint.length), []],
])("a checkpoint %s gives what comes before the damage, and is then replaced", async ([, bytes, orders], context) => {
  const node = await nodeWith(context, { checkpoint: bytes });
  await node.start();
  expect(await hostsOf(node, "orders")).toMatchObject(orders);
  expect(await hostsOf(node, "billing")).toEqual([]);
  expect(node.logs()).toContain(DAMAGED);

  using client = await connectGrpc(node);
  await client.register("billing", BILLING[0]);
  await stopGracefully(node);
  const { length } = node.logs();
  await node.start();
  expect(await hostsOf(node, "billing")).toMatchObject(BILLING);
  expect(node.logs().slice(length)).not.toContain(DAMAGED);
});

test.concurrent.for([
  ["checkpoint", edited((bytes) => bytes.writeUInt32LE(99, "MUSTERCP".length))],
  ["node.json", Buffer.from(JSON.stringify({ ...saved, version: 99 }))],
])("a %s of a newer format stops the start, and is left as it is", async ([name, bytes], context) => {
  const node = await nodeWith(context, { [name]: bytes });
  await node.start({ waitUntilReady: false });
  expect(await node.exited()).toBe(1);
  expect(node.logs()).toMatch(new RegExp(`${name} has format 99.*Run a newer Muster`));
  expect(await readFile(join(node.dataDir, name))).toEqual(bytes);

  await rm(join(node.dataDir, name));
  await node.start();
});
