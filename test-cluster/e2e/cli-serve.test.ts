import { spawnSync } from "node:child_process";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../harness/cluster.ts";
import { occupy } from "../harness/dev.ts";
import { list, register } from "../harness/http.ts";
import { addressesOf } from "../harness/nacos.ts";
import { reservePorts } from "../harness/ports.ts";
import { createTempFolder } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";

const run = (...args) =>
  spawnSync(process.execPath, ["dist/muster.js", ...args], { encoding: "utf8", timeout: 30_000 });

function expectRefusal(args, cause) {
  const { status, stderr } = run(...args);
  expect(stderr).toMatch(/^error: /);
  expect(stderr).toMatch(cause);
  expect(stderr).not.toMatch(/\n\s+at /);
  expect(status).toBe(1);
}

async function scratch() {
  const folder = createTempFolder();
  const ports = await reservePorts();
  onTestFinished(folder.remove);
  onTestFinished(ports.release);
  return { ...ports, folder: folder.path };
}

test("--version prints the package's version", () => {
  expect(run("--version").stdout.trim()).toBe(JSON.parse(readFileSync("package.json", "utf8")).version);
});

test.each([
  [["serve", "--prot", "1"], /unknown option '--prot'\n.*--port/],
  [["serve", "--port", "70000"], /"70000" from --port: .* 1 to 65535/],
  [["dev", "--port", "65000"], /"65000" from --port: .* 1 to 64530/],
  [["serve", "--config", "\u001b[2J"], /Cannot read \\u001b\[2J/],
])("muster %j is refused", expectRefusal);

test.each(["port", "grpcPort", "peerPort"])("a taken %s is named", async (which) => {
  const { port, folder, ...rest } = await scratch();
  const taken = { port, ...rest }[which];
  await occupy(taken);
  const args = ["serve", "--port", `${port}`, "--data-dir", folder, "--members", `127.0.0.1:${port}`];
  expectRefusal(args, new RegExp(`${taken}.*(in use|taken)`));
});

test("a data folder serves one node at a time, and SIGKILL frees it", async () => {
  await using cluster = await startCluster({ size: 1 });
  const [node] = cluster.nodes;
  const { port } = await scratch();
  expectRefusal(["serve", "--port", `${port}`, "--data-dir", node.dataDir], node.dataDir);
  await node.restart("SIGKILL");

  expect(await node.kill("SIGINT")).toBe(0);
  const lines = node.logs().trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).msg)).toContain("Shutting down");
});

test("SIGTERM stops a node that is still waiting for a peer", async () => {
  const peer = await scratch();
  // It takes connections and never answers, so the node cannot tell that it is alone.
  const silent = (await occupy(peer.peerPort)).removeAllListeners("connection");
  const dialled = new Promise((resolve) => silent.once("connection", resolve));
  await using cluster = await startCluster({ size: 0 });
  const node = await cluster.addNode({ members: ({ address }) => [address, `127.0.0.1:${peer.port}`] });
  await node.start({ waitUntilReady: false });
  await dialled;
  await eventually(async () => expect((await fetch(`${node.url}/readyz`)).status).toBe(503));
  expect(await node.kill("SIGTERM")).toBe(0);
});

test("a members file takes a node in, survives a bad edit, and sends a node away", async () => {
  const file = join((await scratch()).folder, "cluster.conf");
  function write(...lines) {
    writeFileSync(`${file}.new`, lines.join("\r\n"));
    renameSync(`${file}.new`, file);
  }
  await using cluster = await startCluster({ size: 0, members: [], args: ["--members-file", file] });
  const [a, b] = [await cluster.addNode(), await cluster.addNode()];
  write(a.address);
  await a.start();

  write(b.address, "oops:port");
  await eventually(() => expect(a.logs()).toContain("Members file ignored"));

  write(a.address, b.address);
  await b.start();
  await eventually(() => expect(a.logs()).toContain("Members changed"));
  await register(a, "orders", { ip: "127.0.0.2", port: 80 });
  await eventually(async () => expect(addressesOf((await list(b, "orders")).hosts)).toEqual(["127.0.0.2:80"]));

  write(b.address);
  await eventually(() => expect(a.logs()).toContain("no longer in the members file"));
  // Signal 0 sends nothing, so this only waits for the exit.
  expect(await a.kill(0)).toBe(0);
});
