import { spawn } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { createTempFolder } from "../harness/processes.ts";
import { buildDriver } from "./build.ts";
import { RECIPES, type Sdk } from "./sdks.ts";

const REPLY_TIMEOUT_MS = 60_000;
const LOG_TAIL_CHARS = 8_000;

type Message = { id: number; result?: unknown; error?: string } | { listener: number; value: unknown };

/** Runs an SDK's driver in a temporary folder, and speaks the line protocol of README.md with it. */
export async function spawnDriver(sdk: Sdk, onEvent: (listener: number, value: unknown) => void) {
  const buildDir = await buildDriver(sdk);
  const { path: runDir, remove } = createTempFolder();
  const [program, ...args] = RECIPES[sdk].launch(buildDir, runDir);
  // SDKs take proxies, address servers and cloud credentials from the environment, so they get none of ours.
  const child = spawn(program, args, { cwd: runDir, env: { PATH: process.env.PATH, HOME: runDir, LANG: "C.UTF-8" } });

  const waiting = new Map<number, (reply: { result?: unknown; error?: string }) => void>();
  let lastId = 0;
  let stderrTail = "";
  let ending: string | undefined;
  const note = (text: string) => {
    stderrTail = (stderrTail + text).slice(-LOG_TAIL_CHARS);
  };

  child.stderr.setEncoding("utf8").on("data", note);
  child.on("error", (error) => note(`${error.message}\n`));
  child.stdin.on("error", (error) => note(`${error.message}\n`));
  createInterface({ input: child.stdout }).on("line", (line) => {
    // The JVM itself writes its warnings to stdout.
    if (!line.startsWith("{")) return note(`${line}\n`);
    const message: Message = JSON.parse(line);
    if ("listener" in message) onEvent(message.listener, message.value);
    else waiting.get(message.id)?.(message);
  });
  const ended = new Promise<void>((resolve) => {
    child.once("close", (code, signal) => {
      ending = `the driver ended with ${signal ?? `code ${code}`}\n${stderrTail}`;
      for (const settle of waiting.values()) settle({ error: ending });
      resolve();
    });
  });

  function call<Result = void>(op: string, fields: object): Promise<Result> {
    const id = ++lastId;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => settle({ error: `no reply in time\n${stderrTail}` }), REPLY_TIMEOUT_MS);
      function settle({ result, error }: { result?: unknown; error?: string }) {
        clearTimeout(timer);
        waiting.delete(id);
        if (error === undefined) resolve(result as Result);
        else reject(new Error(`${sdk} ${op}: ${error}`));
      }
      if (ending !== undefined) return settle({ error: ending });
      waiting.set(id, settle);
      child.stdin.write(`${JSON.stringify({ id, op, ...fields })}\n`);
    });
  }

  /** The end of the SDK's log, whether it writes to stderr or to files. */
  async function log(): Promise<string> {
    const logDir = join(runDir, "log");
    const names = await readdir(logDir).catch(() => []);
    const files = await Promise.all(names.map((name) => readFile(join(logDir, name), "utf8")));
    return [stderrTail, ...files.map((text) => text.slice(-LOG_TAIL_CHARS))].join("");
  }

  /** Ends the process as a crash would: the SDK deregisters nothing. It may be called again. */
  async function kill(): Promise<void> {
    child.kill("SIGKILL");
    await ended;
    await remove();
  }

  return { call, log, kill, signal: (name: NodeJS.Signals) => void child.kill(name) };
}
