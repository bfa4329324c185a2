import { rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { startCluster } from "../harness/cluster.ts";
import { eventually } from "../harness/wait.ts";
import { publish, read, tryPublish, tryRead } from "./config-http.ts";

const DISK_BYTES = 4 * 1024 * 1024;
// In a mount namespace of its own, the node's data folder (the argument after --data-dir) is a small disk.
const ON_SMALL_DISK = `mkdir "$7" && mount -t tmpfs -o size=${DISK_BYTES} tmpfs "$7" && exec "$@"`;
const MUSTER = fileURLToPath(new URL("../../dist/muster.js", import.meta.url));

test("on a full disk a write fails clearly and leaves nothing, and the node recovers by itself", async () => {
  const command = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_SMALL_DISK, "sh", process.execPath, MUSTER];
  await using cluster = await startCluster({ size: 1, command });
  const [node] = cluster.nodes;
  await publish(node, "old", "1");

  const filler = `/proc/${node.pid}/root${node.dataDir}/filler`;
  await expect(writeFile(filler, Buffer.alloc(DISK_BYTES))).rejects.toMatchObject({ code: "ENOSPC" });
  for (const name of ["old", "new"]) {
    const refusal = { status: 503, text: expect.stringContaining("disk is full") };
    expect(await tryPublish(node, name, "x".repeat(200_000))).toEqual(refusal);
  }
  expect(await read(node, "old")).toBe("1");

  await rm(filler);
  await publish(node, "later", "2");
  expect([await read(node, "old"), (await tryRead(node, "new")).status]).toEqual(["1", 404]);
  await eventually(() => expect(node.logs()).toContain('"step":"dump","kind":"config","key":"public/G/later"'));
});
