import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { startCluster } from "../harness/cluster.ts";
import { reservePorts } from "../harness/ports.ts";
import { type Child, createTempFolder, spawnChild } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";

/** A real server behind a registry. */
export interface Store extends AsyncDisposable {
  /** The registry's URL, with settings that make for short tests. More can be appended with `&`. */
  address: string;
  /** Ends it as a crash would. */
  kill(): Promise<unknown>;
  /** Starts it again on the same port, with its data lost. */
  start(): Promise<void>;
}

/** Short, but long enough for renewals on a busy machine. */
export const SESSION_MS = 4_000;
const SETTINGS = "application=test&file-cache=false&retry.period=200";

/** With `--sentinel` among the flags, it runs a sentinel. */
export async function startRedis(...flags: string[]) {
  const { port, release } = await reservePorts();
  const folder = createTempFolder();
  // A sentinel needs a file that it can write.
  const settings = join(folder.path, "redis.conf");
  await writeFile(settings, `bind 127.0.0.1\nport ${port}\nsave ""\ndir "${folder.path}"\n`);
  let child: Child;

  async function start(): Promise<void> {
    child = spawnChild(["redis-server", settings, ...flags]);
    await eventually(() => {
      if (!/Ready to accept connections|Sentinel ID is/.test(child.output()))
        throw new Error(`Redis did not start. On Debian, .ci/redis installs it. Its output:\n${child.output()}`);
    });
  }

  await start();
  /** For a test to see and change the data directly. */
  const client = new Redis({ host: "127.0.0.1", port, lazyConnect: true, retryStrategy: () => 50 });
  // Tests kill the server on purpose, and a command that fails still rejects.
  client.on("error", () => {});
  return {
    address: `redis://127.0.0.1:${port}?${SETTINGS}&session=${SESSION_MS}&reconnect.period=200`,
    port,
    client,
    start,
    kill: () => child.kill(),
    signal: (name: NodeJS.Signals) => child.signal(name),
    async [Symbol.asyncDispose]() {
      client.disconnect();
      await child.kill();
      await folder.remove();
      release();
    },
  };
}

export async function startMuster(size = 1) {
  const cluster = await startCluster({ size });
  const { nodes } = cluster;
  const [first, ...others] = nodes.map((node) => node.address);
  return {
    address: `nacos://${first}?${SETTINGS}${size > 1 ? `&backup=${others}` : ""}`,
    nodes,
    kill: () => Promise.all(nodes.map((node) => node.kill())),
    async start() {
      await Promise.all(nodes.map((node) => rm(node.dataDir, { recursive: true })));
      await Promise.all(nodes.map((node) => node.start()));
    },
    [Symbol.asyncDispose]: cluster.stop,
  };
}
