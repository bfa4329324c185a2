import { randomInt } from "node:crypto";
import { createServer, type Server } from "node:net";

// Above the default ports, and below the range from which the kernel picks the ports of outgoing connections.
const FIRST_PORT = 12_000;
const BLOCK_SIZE = 2_000;
const BLOCKS = 10;
const TRIES_MAX = 200;

export interface Ports {
  port: number;
  grpcPort: number;
  peerPort: number;
}

function listen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once("error", () => resolve(undefined));
    server.listen(port, "127.0.0.1", () => resolve(server));
  });
}

async function isFree(port: number): Promise<boolean> {
  const server = await listen(port);
  if (server) await new Promise((resolve) => server.close(resolve));
  return server !== undefined;
}

/**
 * Reserves a port together with the two that SDKs and peers derive from it, until `release` or this process's end.
 *
 * The reservation is a listener on port + 1, which no triple contains. The kernel gives it to one process only, so
 * other test runs keep off these ports even while their node is down.
 */
export async function reservePorts(): Promise<Ports & { release(): void }> {
  for (let tries = 0; tries < TRIES_MAX; tries++) {
    const port = FIRST_PORT + randomInt(BLOCKS) * BLOCK_SIZE + 2 * randomInt(500);
    const lock = await listen(port + 1);
    if (!lock) continue;
    const ports = { port, grpcPort: port + 1000, peerPort: port + 1001 };
    const free = await Promise.all(Object.values(ports).map(isFree));
    if (free.every(Boolean)) return { ...ports, release: () => void lock.close() };
    lock.close();
  }
  throw new Error(`Found no free ports on 127.0.0.1 in ${TRIES_MAX} tries.`);
}
