// What Linux says of a process, whatever it is written in.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

type Process = { pid: number | undefined };

/** /proc counts in hundredths of a second on every architecture that Node runs on. */
const TICK_MS = 10;
const QUIET_WINDOW_MS = 200;
const QUIET_SHARE = 0.15;
const QUIET_WINDOWS_MAX = 25;
export const MIB = 2 ** 20;

function read({ pid }: Process, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch (cause) {
    throw new Error(`Process ${pid} is not running.`, { cause });
  }
}

/** The user and system time of all their threads. */
export function cpuMs(processes: Process[]): number {
  return processes.reduce((sum, one) => {
    const stat = read(one, "stat");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return sum + (Number(fields[11]) + Number(fields[12])) * TICK_MS;
  }, 0);
}

export function residentBytes(one: Process, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  const kib = new RegExp(`${field}:\\s*(\\d+)`).exec(read(one, "status"))?.[1];
  if (!kib) throw new Error(`Process ${one.pid} has exited.`);
  return Number(kib) * 1024;
}

/** Waits, for a while at most, until they have finished what earlier work left them. */
export async function settle(processes: Process[]): Promise<void> {
  for (let window = 0; window < QUIET_WINDOWS_MAX; window++) {
    const beforeMs = cpuMs(processes);
    await sleep(QUIET_WINDOW_MS);
    if (cpuMs(processes) - beforeMs <= QUIET_SHARE * QUIET_WINDOW_MS) return;
  }
}

/** The share of one core that each takes over the next while, in per cent. */
export async function cpuPercent(processes: Process[], durationMs: number): Promise<number[]> {
  const startMs = performance.now();
  const before = processes.map((one) => cpuMs([one]));
  await sleep(durationMs);
  return processes.map((one, at) => (100 * (cpuMs([one]) - (before[at] ?? 0))) / (performance.now() - startMs));
}
