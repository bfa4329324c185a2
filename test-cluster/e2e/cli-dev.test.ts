import { expect, onTestFinished, test } from "vitest";
import { publish, read } from "../databases/config-http.ts";
import { expectStopped, occupy, readWelcome, reserveDevPorts } from "../harness/dev.ts";
import { list, register } from "../harness/http.ts";
import { createTempFolder, spawnChild } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";

function startDev(port) {
  const folder = createTempFolder();
  const args = ["dev", "--port", `${port}`, "--data-dir", `${folder.path}/it's here`];
  // Meant for `muster serve`: it would put all three nodes on one port.
  const env = { ...process.env, MUSTER_GRPC_PORT: `${port + 1000}` };
  const dev = spawnChild([process.execPath, "dist/muster.js", ...args], { env });
  onTestFinished(async () => {
    await dev.kill("SIGTERM");
    await folder.remove();
  });
  return dev;
}

test("muster dev runs three nodes, outlives one, tells how to restart it, and stops on Ctrl-C", async () => {
  const port = await reserveDevPorts();
  const dev = startDev(port);
  const { nodes } = await readWelcome(dev);
  expect(nodes.map((node) => node.url)).toEqual([0, 2, 4].map((step) => `http://127.0.0.1:${port + step}`));
  const [a, b, c] = nodes;

  process.kill(b.pid, "SIGKILL");
  const command = await eventually(() => /stopped: it was killed by SIGKILL.*\n\n(.*)\n/.exec(dev.output())[1]);
  const revived = spawnChild(["sh", "-c", `exec ${command}`]);
  onTestFinished(() => revived.kill());
  await register(a, "orders", { ip: "127.0.0.2", port: 80 });
  for (const node of [b, c]) {
    await eventually(async () => expect((await list(node, "orders")).hosts).toHaveLength(1), { timeoutMs: 25_000 });
  }
  await publish(a, "shared", "1");
  await eventually(async () => expect(await read(b, "shared")).toBe("1"));

  expect(await dev.kill("SIGINT")).toBe(0);
  for (const { pid } of [a, c]) expect(() => process.kill(pid, 0)).toThrow(/ESRCH/);
});

test("the nodes stop when muster dev is killed", async () => {
  const dev = startDev(await reserveDevPorts());
  const { nodes } = await readWelcome(dev);
  await dev.kill("SIGKILL");
  await expectStopped(nodes);
});

test("when one node cannot start, muster dev says why and stops the others", async () => {
  const port = await reserveDevPorts();
  await occupy(port + 2);
  const dev = startDev(port);
  expect(await dev.exited).toBe(1);
  expect(dev.output()).toMatch(new RegExp(`error: Node 127.0.0.1:${port + 2} did not start: .*(in use|taken)`));
  await expectStopped([port, port + 4].map((each) => ({ url: `http://127.0.0.1:${each}` })));
});

test("a second signal ends muster dev at once, while a frozen node holds up the shutdown", async () => {
  const dev = startDev(await reserveDevPorts());
  const { nodes } = await readWelcome(dev);
  process.kill(nodes[0].pid, "SIGSTOP");
  try {
    dev.signal("SIGTERM");
    await eventually(() => expect(dev.output()).toContain("Stopping"));
    expect(await dev.kill("SIGINT")).toBe(130);
  } finally {
    process.kill(nodes[0].pid, "SIGKILL");
  }
  await expectStopped(nodes);
});
