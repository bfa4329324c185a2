import { join } from "node:path";
import { createStore } from "@muster/store";
import { pino } from "pino";
import { createConfigService } from "../../packages/server/src/features/config/service.ts";
import { createSystemClock } from "../../packages/server/src/lib/system-clock.ts";
import { LOCK_TIMEOUT_MS, STATEMENT_TIMEOUT_MS } from "../../packages/store/src/limits.ts";
import { createTempFolder } from "../harness/processes.ts";

const DEADLINES_MS = [LOCK_TIMEOUT_MS, STATEMENT_TIMEOUT_MS];

export const ACTOR = { user: "deploy", ip: "127.0.0.9" };
export const ANYONE = { ip: "127.0.0.1" };
export const key = (dataId: string, group = "G", namespace = "public") => ({ namespace, group, dataId });

/**
 * A node's store and configs in this process, with no peers.
 * Its timers of a second or more, but for deadlines, wait for `fire`.
 */
export async function openLocalNode(
  url: string | undefined,
  options: { dumpPath?: string; historyDays?: number } = {},
) {
  const folder = createTempFolder();
  const { dumpPath = join(folder.path, "dump"), historyDays = 30 } = options;
  const real = createSystemClock();
  const held = new Map<() => unknown, number>();
  const clock = {
    nowMs: real.nowMs,
    after(delayMs: number, callback: () => void) {
      if (delayMs < 1_000 || DEADLINES_MS.includes(delayMs)) return real.after(delayMs, callback);
      held.set(callback, delayMs);
      return () => void held.delete(callback);
    },
  };
  const log = pino({ level: "silent" });
  const store = createStore({ url, dumpPath, historyDays, clock, log, announce: async () => {} });
  const config = createConfigService(store, log);
  const changes: string[] = [];
  config.events.on("ConfigChanged", ({ key, variant, change }) => changes.push(`${key.dataId} ${variant} ${change}`));

  async function close(): Promise<void> {
    real.stop();
    await store.close();
    await folder.remove();
  }
  await store.open().catch(async (error) => {
    await close();
    throw error;
  });
  return {
    store,
    config,
    changes,
    read: (dataId: string, reader = ANYONE) => config.read(key(dataId), reader)?.content,
    publish: (dataId: string, content: string, more = {}) =>
      config.publish({ ...key(dataId), content, ...more }, ACTOR),
    /** Runs the timers that were set for this long, and waits for their work. */
    async fire(delayMs: number): Promise<void> {
      for (const [callback, ms] of [...held]) if (ms === delayMs && held.delete(callback)) await callback();
    },
    [Symbol.asyncDispose]: close,
  };
}
