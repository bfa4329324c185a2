import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { expect, onTestFinished } from "vitest";
import { reservePorts } from "./ports.ts";
import type { Child } from "./processes.ts";
import { eventually } from "./wait.ts";

const TRIES_MAX = 50;

/** Listens on a loopback port until the test ends. */
export async function occupy(port: number): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen(port, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return server;
}

/** Reserves the ports of all three nodes of `muster dev` for this test, and returns the first. */
export async function reserveDevPorts(): Promise<number> {
  for (let tries = 1; ; tries++) {
    const { port, release } = await reservePorts();
    onTestFinished(release);
    try {
      // The locks that `reservePorts` would take for the other two nodes.
      for (const step of [3, 5]) await occupy(port + step);
      for (const step of [2, 4, 1002, 1003, 1004, 1005]) await once((await occupy(port + step)).close(), "close");
      return port;
    } catch (error) {
      if (tries === TRIES_MAX) throw error;
    }
  }
}

/** Waits for what `muster dev` prints once it is ready, and reads it as a user would. */
export async function readWelcome(dev: Child, timeoutMs = 40_000) {
  const isReady = () => dev.output().includes("Ctrl-C");
  await eventually(() => expect(isReady() || !dev.isRunning(), dev.output()).toBe(true), { timeoutMs });
  expect(isReady(), dev.output()).toBe(true);
  const nodes = [...dev.output().matchAll(/(http:\S+) +gRPC \d+ +pid (\d+)/g)];
  return {
    nodes: nodes.map(([, url = "", pid]) => ({ url, pid: Number(pid) })),
    curl: /curl .*/.exec(dev.output())?.[0] ?? "",
  };
}

/** Waits until nothing listens at these nodes' addresses. */
export async function expectStopped(nodes: { url: string }[]): Promise<void> {
  for (const { url } of nodes) {
    const refused = () => expect(fetch(`${url}/healthz`)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
    await eventually(refused, { timeoutMs: 15_000, intervalMs: 100 });
  }
}
