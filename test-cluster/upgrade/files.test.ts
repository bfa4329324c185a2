import { cp } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { list } from "../harness/http.ts";
import { reservePorts } from "../harness/ports.ts";
import { createTempFolder } from "../harness/processes.ts";
import { CURRENT, libraryOf } from "./builds.ts";
import { fixtureOf, pinnedReleases } from "./fixtures.ts";
import * as caches from "./stored/caches.ts";
import { nodeAt, readFixture } from "./stored/opening.ts";
import { ADVERTISE, type DataFolderFixture, eventsOf, hostsByService } from "./stored/write-data-folder.ts";

test.for(pinnedReleases())("the checkpoint and node.json of release %s open whole", async (release) => {
  const { events, hosts } = readFixture<DataFolderFixture>(release, "data-folder.json");
  type NodeFile = { generation: number; clockFloorMs: number; checkpointAtMs: number };
  const saved = readFixture<NodeFile>(release, "data-folder/node.json");
  // The clock has stepped back, so that only the stored floor keeps the node's stamps rising.
  const node = await nodeAt(saved.checkpointAtMs - 120_000, CURRENT, ADVERTISE);
  await cp(fixtureOf(release, "data-folder"), node.dataDir, { recursive: true });
  await node.start();
  expect(await hostsByService(node)).toMatchObject(hosts);
  expect(await eventsOf(node)).toMatchObject(events);
  expect((await list(node, "orders")).lastRefTime).toBeGreaterThanOrEqual(saved.clockFloorMs);
  expect(node.logs()).toContain(`"generation":${saved.generation + 1},`);
});

/** A copy of a cache, and an address at which no node listens. */
async function duringAnOutage(cache: string) {
  const [folder, { port, release }] = [createTempFolder(), await reservePorts()];
  onTestFinished(() => folder.remove().then(release));
  const path = join(folder.path, "cache");
  await cp(cache, path, { recursive: true });
  return { path, server: `127.0.0.1:${port}` };
}

test("the SDK serves every kind of entry from a cache of release 0.1", async () => {
  const { path, server } = await duringAnOutage(caches.CLIENT_CACHE);
  await using client = await libraryOf(CURRENT, "client").connect({ servers: server, cacheDir: path });
  const { config } = client;
  const stale = true;
  expect(await client.query(caches.SERVICE)).toMatchObject({ instances: [caches.INSTANCE], stale });
  expect(await client.watchServices("*").current()).toMatchObject({ names: [caches.SERVICE], stale });
  expect(await config.get("app.yaml")).toMatchObject({ content: caches.REFUSED_CONFIG, stale });
  expect(await config.get("missing")).toMatchObject({ content: undefined, stale });
  expect(await config.watchNames("app*").current()).toMatchObject({ names: ["app.yaml"], stale });
  client.on("warning", () => {});
  expect((await config.watch("app.yaml", { schema: caches.schema })).value).toEqual({ limit: 1 });
});

test("the Dubbo registry serves a cache of release 0.1", async () => {
  const { path, server } = await duringAnOutage(caches.DUBBO_CACHE);
  const address = `nacos://${server}?file=${path}&timeout=500`;
  await using registry = await libraryOf(CURRENT, "dubbo").createRegistry(address, { onWarning() {} });
  const records = await registry.lookup(caches.CONSUMER);
  expect(records.map((record) => record.toFullString())).toEqual(caches.RECORDS);
});
