import type { RecordList } from "../backend.ts";
import { createFaultReporter } from "../bad-records.ts";
import { DubboError, messageOf, quote, type Warn } from "../errors.ts";
import type { DubboUrl } from "../url.ts";
import type { Connection } from "./connection.ts";
import type { Entry, Layout, Place } from "./layout.ts";

/** Keeps providers that expire one after another from costing a read each. */
const REREAD_DELAY_MS_MIN = 100;

export interface ReaderContext {
  commands: Connection;
  layout: Layout;
  sessionMs: number;
  warn: Warn;
}

export type HashReader = ReturnType<typeof createHashReader>;

/**
 * Follows one hash. Nobody announces that a record has expired, or that an expired one was renewed, so it also
 * reads on its own: at the next expiry, and at least once in half a session.
 */
export function createHashReader(
  { commands, layout, sessionMs, warn }: ReaderContext,
  place: Place,
  notify: (list: RecordList, isGone: boolean) => void,
) {
  const report = createFaultReporter(layout.keyOf(place), warn);
  let listed = new Map<string, DubboUrl>();
  /** Records that stay listed after an outage, until their owners have had time to write them again. */
  const spared = new Map<string, { untilMs: number; mayBeLost: boolean }>();
  let last: { epoch: object; runId: string } | undefined;
  let running: Promise<unknown> = Promise.resolve();
  let waiting: Promise<void> | undefined;
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;

  function spareListed(mayBeLost: boolean): void {
    for (const field of listed.keys()) {
      const { untilMs = performance.now() + sessionMs, mayBeLost: wasLost = false } = spared.get(field) ?? {};
      spared.set(field, { untilMs, mayBeLost: mayBeLost || wasLost });
    }
  }

  /** Returns how long the new list holds without news. */
  function relist(entries: Map<string, Entry>): number {
    const next = new Map<string, DubboUrl>();
    const nowMs = Date.now();
    let validMs = sessionMs / 2;
    for (const [field, { record, expiresMs }] of entries) {
      if (expiresMs < nowMs) continue;
      next.set(field, record);
      validMs = Math.min(validMs, expiresMs + 1 - nowMs);
    }
    for (const [field, { untilMs, mayBeLost }] of spared) {
      const record = listed.get(field);
      const leftMs = untilMs - performance.now();
      // On the same server, a field that is missing was unregistered.
      if (record && leftMs > 0 && !next.has(field) && (mayBeLost || entries.has(field))) {
        next.set(field, record);
        validMs = Math.min(validMs, leftMs);
      } else spared.delete(field);
    }
    listed = next;
    return Math.max(validMs, REREAD_DELAY_MS_MIN);
  }

  async function readNow(): Promise<void> {
    waiting = undefined;
    clearTimeout(timer);
    if (isStopped) return;
    let delayMs = sessionMs / 2;
    try {
      const { entries, faults } = await layout.read(await commands.ready(), place);
      const epoch = commands.epoch();
      const runId = await epoch.runId;
      if (isStopped) return;
      if (last && last.epoch !== epoch) spareListed(last.runId !== runId);
      last = { epoch, runId };
      delayMs = relist(entries);
      report(faults);
      notify({ ...place, records: [...listed.values()] }, entries.size + faults.length + listed.size === 0);
    } catch (error) {
      // If Redis stalled for this reader, it may have stalled the renewals too.
      if (last) last.epoch = {};
      throw error;
    } finally {
      if (!isStopped) timer = setTimeout(refresh, delayMs);
    }
  }

  /** Resolves after a read that began after this call. A burst of calls shares one. */
  function read(): Promise<void> {
    if (!waiting) {
      waiting = running.then(readNow);
      running = waiting.catch(() => {});
    }
    return waiting;
  }

  function refresh(): void {
    read().catch((error) => {
      // A lost connection has been reported already.
      if (isStopped || commands.redis.status !== "ready") return;
      warn(new DubboError("unavailable", `Could not read ${quote(layout.keyOf(place))}: ${messageOf(error)}`));
    });
  }

  function stop(): void {
    isStopped = true;
    clearTimeout(timer);
  }

  /** Stops unless another read has been asked for, and tells whether it did. */
  function stopIfIdle(): boolean {
    if (!waiting) stop();
    return isStopped;
  }

  return { read, refresh, stop, stopIfIdle };
}
