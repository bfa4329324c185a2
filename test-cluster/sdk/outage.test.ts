import { rmSync } from "node:fs";
import { connect } from "@muster/client";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventually } from "../harness/wait.ts";
import { at, failure, lastHas, listed, open, record, scratch, startNodes } from "./support.ts";

const SLOW = { timeoutMs: 30_000 };
const statusesOf = (client) => client.statuses.map(({ status }) => status);

test("a deregistration made during an outage removes the orphan afterwards, and no other", async () => {
  await using cluster = await startNodes(1);
  const [node] = cluster.nodes;
  const provider = await open(node);
  const twin = await provider.register("orders", at(1, { metadata: { twin: "yes" } }));
  await provider.register("orders", at(1));
  const dropped = [twin, await provider.register("orders", at(2)), await provider.register("lonely", at(3))];
  await node.kill("SIGTERM");
  for (const one of dropped) expect(await one.deregister({ timeoutMs: 50 })).toBe(false);
  await expect(provider.register("late", at(4), { timeoutMs: 50 })).rejects.toMatchObject(failure("unavailable"));

  await node.start();
  // The node's checkpoint would keep them for 20 s.
  await listed(node, "orders", [1]);
  await listed(node, "lonely", []);
  await listed(node, "late", []);
  expect(await dropped[2].deregister()).toBe(true);
});

test("through a full outage, old and new processes serve the last known data, marked stale", async () => {
  await using cluster = await startNodes(2);
  const { nodes } = cluster;
  const cacheDir = scratch();
  const schema = z.object({ limit: z.number() });
  const provider = await open(nodes, SLOW);
  await provider.register("orders", at(1));
  await provider.config.publish("app.json", '{"limit":1}');
  for (const node of nodes) await listed(node, "orders", [1]);
  const earlier = await open(nodes, { cacheDir });
  await Promise.all([earlier.query("orders"), earlier.services(), earlier.config.get("app.json")]);
  await earlier.close();
  const running = record(provider.watch("orders"));
  await lastHas(running, [1]);

  await Promise.all(nodes.map((node) => node.kill()));
  await lastHas(running, [1], true);
  expect(provider.status).toBe("disconnected");
  expect(await provider.query("orders")).toMatchObject({ instances: [{ port: 1 }], stale: true });
  await expect(connect({ servers: nodes[0].address, timeoutMs: 200 })).rejects.toMatchObject(
    failure("unavailable", /connect to/),
  );

  const fresh = await open(nodes, { cacheDir });
  expect(fresh.status).toBe("disconnected");
  const started = record(fresh.watch("orders"));
  await lastHas(started, [1], true);
  expect(await fresh.pick("orders")).toMatchObject({ port: 1 });
  expect(await fresh.services()).toEqual({ names: ["orders"], stale: true });
  const settings = await fresh.config.watch("app.json", { schema });
  expect(settings).toMatchObject({ value: { limit: 1 }, stale: true });
  // Not knowing is not the same as an empty list, or a missing config.
  await expect(fresh.query("unknown", { timeoutMs: 50 })).rejects.toMatchObject(failure("unavailable"));
  await expect(fresh.config.get("unknown", { timeoutMs: 50 })).rejects.toMatchObject(failure("unavailable"));
  const waiting = fresh.register("orders", at(2), { timeoutMs: Infinity });

  // With no checkpoint, only the redo can bring the provider back.
  for (const node of nodes) rmSync(node.dataDir, { recursive: true });
  await Promise.all(nodes.map((node) => node.start()));
  await waiting;
  await lastHas(started, [1, 2]);
  await lastHas(running, [1, 2]);
  await provider.config.publish("app.json", '{"limit":2}');
  await eventually(() => expect(settings).toMatchObject({ value: { limit: 2 }, stale: false }));
  await eventually(() => expect(statusesOf(provider)).toEqual(["reconnecting", "disconnected", "connected"]));
  expect([provider.warnings, fresh.warnings]).toEqual([[], []]);
});
