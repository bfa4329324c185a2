import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const OUTPUT_CHARS_MAX = 4 * 1024 * 1024;

const groups = new Set<number>();
const folders = new Set<string>();
let reaper: ChildProcess | undefined;

function tellReaper(): void {
  if (!reaper) {
    const script = fileURLToPath(new URL("reaper.mjs", import.meta.url));
    reaper = spawn(process.execPath, [script], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    reaper.unref();
  }
  reaper.stdin?.write(`${JSON.stringify({ groups: [...groups], folders: [...folders] })}\n`);
}

/** Makes a folder that is removed by `remove`, or else when this process ends. */
export function createTempFolder(): { path: string; remove(): Promise<void> } {
  const path = mkdtempSync(join(tmpdir(), "muster-test-"));
  folders.add(path);
  tellReaper();
  async function remove(): Promise<void> {
    await rm(path, { recursive: true, force: true, maxRetries: 5 });
    folders.delete(path);
    tellReaper();
  }
  return { path, remove };
}

export interface Child {
  pid: number | undefined;
  /** The exit code, or null if a signal ended it or it could not be run. */
  exited: Promise<number | null>;
  isRunning(): boolean;
  /** The latest of what it wrote to stdout and stderr. */
  output(): string;
  signal(name: NodeJS.Signals): void;
  /** Sends the signal, and waits for the exit. */
  kill(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Runs a program that cannot outlive this process, and whose own children cannot outlive it. */
export function spawnChild(command: string[], options: { env?: NodeJS.ProcessEnv; cwd?: string } = {}): Child {
  const [file = "", ...args] = command;
  const child = spawn(file, args, { ...options, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const { pid } = child;
  let running = true;
  let output = "";
  function record(text: string): void {
    output += text;
    if (output.length > OUTPUT_CHARS_MAX) output = output.slice(-OUTPUT_CHARS_MAX / 2);
  }
  child.stdout.setEncoding("utf8").on("data", record);
  child.stderr.setEncoding("utf8").on("data", record);
  child.on("error", (error) => record(`${error.message}\n`));

  if (pid !== undefined) {
    groups.add(pid);
    tellReaper();
    child.once("exit", () => {
      killGroup(pid);
      groups.delete(pid);
      tellReaper();
    });
  }
  const exited = new Promise<number | null>((resolve) => {
    child.once("close", (code) => {
      running = false;
      resolve(pid === undefined ? null : code);
    });
  });
  return {
    pid,
    exited,
    isRunning: () => running,
    output: () => output,
    signal: (name) => void child.kill(name),
    kill(signal = "SIGKILL") {
      child.kill(signal);
      return exited;
    },
  };
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // The group is empty, as it usually is.
  }
}
