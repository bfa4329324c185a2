import type { Owner } from "../cluster/owner.ts";
import type { Owners } from "../cluster/owners.ts";
import type { Context } from "../context.ts";
import { DELETIONS_REMEMBERED_MAX } from "../limits.ts";
import type { Changes, ClientSyncData } from "../naming/client.ts";
import type { Clients } from "../naming/clients.ts";
import type { Batch, Chunk, Cursor } from "./messages.ts";

export type Replica = ReturnType<typeof createReplica>;

export function isAfter(record: Cursor, cursor: Cursor): boolean {
  return record.bucket === cursor.bucket ? record.id > cursor.id : record.bucket > cursor.bucket;
}

/**
 * Keeps this node's copies of other owners' records. Batches, chunks and forwarded calls' replies overtake each
 * other freely, and one rule orders them: each says what a record was at some revision, and older news is dropped.
 */
export function createReplica({ bus }: Context, clients: Clients, owners: Owners) {
  /** The latest revision at which this node knows what the record was, or that it was absent. */
  function knownAt(owner: Owner, id: string): number {
    const held = owner.clients.get(id)?.revision ?? 0;
    // A revision that the owner has not reached is damage, and must not block its repair.
    return Math.max(owner.watermark, held <= owner.revision ? held : 0, owner.deletedAt.get(id) ?? 0);
  }

  /** At an equal revision only the owner's word replaces the copy, so damage is repaired and does not spread. */
  function offer(owner: Owner, id: string, data: ClientSyncData | undefined, asOf: number, firstHand: boolean): void {
    const known = knownAt(owner, id);
    if (firstHand ? asOf < known : asOf <= known) return;
    owner.ahead = Math.max(owner.ahead, asOf);
    if (data && owners.keeps(owner, data.kind, data.publications)) {
      if (firstHand || data.revision !== owner.clients.get(id)?.revision) clients.replace(owner, data);
      return;
    }
    clients.remove(owner, id);
    if (owner.deletedAt.size >= DELETIONS_REMEMBERED_MAX) owner.deletedAt.clear();
    if (!data && asOf > owner.watermark) owner.deletedAt.set(id, asOf);
  }

  function advance(owner: Owner, watermark: number): void {
    if (watermark <= owner.watermark) return;
    owner.watermark = watermark;
    for (const [id, revision] of owner.deletedAt) if (revision <= watermark) owner.deletedAt.delete(id);
  }

  /** Applies the owner's own word on some records, read at `revision`. */
  function applyChanges(owner: Owner, { changed, deleted }: Changes, revision: number): void {
    for (const data of changed) offer(owner, data.id, data, revision, true);
    for (const id of deleted) offer(owner, id, undefined, revision, true);
  }

  return {
    advance,
    applyChanges,

    applyBatch(owner: Owner, batch: Batch, revision: number): void {
      applyChanges(owner, batch, revision);
      if (owner.lane && owner.lane.to >= batch.base) owner.lane.to = Math.max(owner.lane.to, revision);
      else owner.lane = { from: batch.base, to: revision };
      // After a gap in the lane, the watermark waits until a pull has filled it.
      if (!batch.complete || owner.watermark < owner.lane.from) return;
      advance(owner, revision);
      if (!batch.digests || owner.expired || Math.max(owner.ahead, owner.watermark) > revision) return;
      owner.digestsAgree = batch.digests.every((digest, at) => digest === owner.digests[at]);
      if (!owner.digestsAgree) bus.emit("ClientVerifyFailed", { owner });
    },

    applyChunk(owner: Owner, chunk: Chunk, after: Cursor, firstHand: boolean): void {
      const { watermark } = chunk.owner;
      const present = new Set(chunk.unchanged);
      for (const data of chunk.changed) {
        present.add(data.id);
        offer(owner, data.id, data, Math.max(watermark, Math.min(data.revision, owner.revision)), firstHand);
      }
      const buckets = new Set(chunk.buckets);
      for (const client of owner.clients.values()) {
        const covered =
          buckets.has(client.bucket) && isAfter(client, after) && !(chunk.next && isAfter(client, chunk.next));
        if (covered && !present.has(client.id)) offer(owner, client.id, undefined, watermark, firstHand);
      }
    },
  };
}
