import { BATCH_BYTES, LOST_AFTER_MS } from "../limits.ts";
import type { Client } from "../model/owner.ts";
import { type Owner, type OwnerStatus, raiseGeneration } from "../model/owner.ts";
import { advanceWatermark } from "../model/progress.ts";
import { type Changes, type ClientSyncData, readChanges, textBytes } from "../model/sync-data.ts";
import type { Clients } from "../state/clients.ts";
import type { Context } from "../state/context.ts";
import type { TimelineEntry } from "../state/timeline.ts";
import type { Owners } from "./owners.ts";

/** A checkpoint is a log of slices. Later ones replace what earlier ones say. */
export interface CheckpointSlice {
  records: ({ boot: number } & Changes)[];
  /** In a slice that leaves nothing unsaved: every owner, with the watermark that the log now reaches. */
  owners: Omit<OwnerStatus, "restored">[] | undefined;
  /** What has happened since the slice before. */
  timeline?: TimelineEntry[] | undefined;
}

/** Tracks which records the checkpoint lacks, so that saving costs what has changed and not what exists. */
export function createCheckpoint({ bus, self, timeline }: Context, clients: Clients, owners: Owners) {
  const unsaved = new Map<Owner, Set<string>>();

  function mark({ client }: { client: Client }): void {
    unsaved.set(client.owner, (unsaved.get(client.owner) ?? new Set<string>()).add(client.id));
  }

  bus.on("ClientChanged", mark);
  bus.on("ClientDisconnect", mark);

  return {
    /** A lost owner's orphans make it due as well, because the time left until their deadline is saved too. */
    isDue: (): boolean =>
      unsaved.size > 0 ||
      !timeline.isSaved() ||
      [...owners.all()].some((one) => one.presence.state === "lost" && one.clients.size > 0),

    /** Starts a new log: the next slices hold every record. */
    restart(): void {
      unsaved.clear();
      timeline.forgetSaved();
      for (const owner of owners.all()) unsaved.set(owner, new Set(owner.clients.keys()));
    },

    nextSlice(): CheckpointSlice {
      const records: CheckpointSlice["records"] = [];
      let bytes = 0;
      for (const [owner, ids] of unsaved) {
        const taken: string[] = [];
        for (const id of ids) {
          if (bytes >= BATCH_BYTES) break;
          bytes += owner.clients.get(id)?.bytes ?? textBytes(id);
          taken.push(id);
          ids.delete(id);
        }
        if (ids.size === 0) unsaved.delete(owner);
        // If the owner was forgotten and then learnt again, its records are in the new entry and not in the old one.
        if (taken.length > 0)
          records.push({ boot: owner.boot, ...readChanges(owners.get(owner.boot) ?? owner, taken) });
      }
      const happened = timeline.takeUnsaved();
      const isLast = unsaved.size === 0 && timeline.isSaved();
      return { records, owners: isLast ? owners.statuses() : undefined, timeline: happened };
    },

    /** Brings back a log's timeline, and unless they are stale its records, as orphans. Call it before the node starts. */
    restore(slices: Iterable<CheckpointSlice>, isStale = false): void {
      const saved = new Map<number, Map<string, ClientSyncData>>();
      let statuses: NonNullable<CheckpointSlice["owners"]> = [];
      for (const slice of slices) {
        timeline.restore(slice.timeline ?? []);
        if (isStale) continue;
        statuses = slice.owners ?? statuses;
        for (const { boot, changed, deleted } of slice.records) {
          const records = saved.get(boot) ?? new Map<string, ClientSyncData>();
          saved.set(boot, records);
          for (const data of changed) records.set(data.id, data);
          for (const id of deleted) records.delete(id);
        }
      }
      for (const status of statuses) {
        if (status.member === self.member) raiseGeneration(self, status.generation + 1);
        const owner = owners.learn({
          ...status,
          restored: true,
          silentMs: Math.max(status.silentMs, LOST_AFTER_MS + 1),
        });
        if (!owner) continue;
        advanceWatermark(owner.progress, status.watermark);
        for (const data of saved.get(owner.boot)?.values() ?? []) {
          if (owners.keeps(owner, data.kind, data.publications)) clients.replace(owner, data);
        }
      }
    },
  };
}
