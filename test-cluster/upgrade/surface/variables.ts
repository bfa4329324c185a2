// Variables, and the keys of the config file. A build reads one if it refuses a bad value and says where that is from.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runMuster } from "../../harness/command.ts";
import { reservePorts } from "../../harness/ports.ts";
import { createTempFolder } from "../../harness/processes.ts";
import type { Build } from "../builds.ts";

/** It is no number, word, address or list, and no file can have it as its path. */
const BAD = "/dev/null/@";
const SECRETS = ["db", "cluster-secret", "admin-password", "password", "from-password"];
const LOGIN = ["user", "password", "tls-ca", "tls-cert", "tls-key"];
const REMOTE = ["server", "request-timeout", ...LOGIN];

const variableOf = (key: string) => `MUSTER_${key.toUpperCase().replaceAll("-", "_")}`;

/** `serveKeys` are the flags of `muster serve`, without their dashes. */
export async function variableFacts(build: Build, serveKeys: string[]): Promise<string[]> {
  const folder = createTempFolder();
  const { port, release } = await reservePorts();
  // The reservation listens there, so a node that ignores a variable still ends, and a command finds no node.
  const takenPort = port + 1;
  const facts: string[] = [];

  async function probe(args: string[], keys: string[], more: Record<string, string> = {}): Promise<void> {
    for (const key of keys) {
      const variable = variableOf(key);
      // Any text is a secret, but not beside the variable that names its file.
      const names = SECRETS.includes(key) ? [variable, `${variable}_FILE`] : [variable];
      const env = { ...more, ...Object.fromEntries(names.map((name) => [name, BAD])) };
      const { stderr } = await runMuster(args, { ...build, env, cwd: folder.path });
      // One of the files for TLS is refused for lack of the others.
      const clues = [BAD, ...(key.startsWith("tls-") ? ["--tls-"] : [])];
      const isRead = (name: string) => [name, ...clues].some((clue) => stderr.includes(clue));
      facts.push(...names.filter(isRead).map((name) => `variable of muster ${args[0]}: ${name}`));
    }
  }

  try {
    const keys = serveKeys.filter((key) => key !== "config");
    const file = join(folder.path, "muster.json");
    await writeFile(file, JSON.stringify({ ...Object.fromEntries(keys.map((key) => [key, null])), port: "none" }));
    // It gets as far as the port only if it knows every key.
    const { stderr } = await runMuster(["serve", "--config", file], { ...build, cwd: folder.path });
    if (stderr.includes('"none"')) facts.push(...keys.map((key) => `key of the config file: ${key}`));

    await writeFile(file, JSON.stringify({ port: takenPort, "grpc-port": port }));
    await probe(["serve", "--config", file], keys);
    await probe(["serve", "--port", String(takenPort), "--grpc-port", String(port)], ["config"]);

    const noNode = { MUSTER_SERVER: `127.0.0.1:${takenPort}` };
    await probe(["services"], REMOTE, noNode);
    const fromKeys = LOGIN.map((key) => `from-${key}`);
    await probe(["migrate", "--from", `127.0.0.1:${port}`], fromKeys, noNode);
    return facts;
  } finally {
    release();
    await folder.remove();
  }
}
