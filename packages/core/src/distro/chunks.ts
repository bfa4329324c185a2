import { BATCH_BYTES } from "../limits.ts";
import type { Owner } from "../model/owner.ts";
import { BUCKETS, type Client } from "../model/owner.ts";
import { textBytes, toSyncData } from "../model/sync-data.ts";
import type { Chunk, Pull } from "./messages.ts";
import { isAfter } from "./replica.ts";

/** Answers one step of a QUERY or SNAPSHOT from the records as they are now. Nothing is kept between steps. */
export function readChunk(owner: Owner, { digests, since, after }: Pull): Omit<Chunk, "owner"> {
  const wanted = new Map<number, Client[]>();
  for (let bucket = after.bucket; bucket < BUCKETS; bucket++) {
    if (digests?.[bucket] !== owner.digests[bucket]) wanted.set(bucket, []);
  }
  for (const client of owner.clients.values()) if (isAfter(client, after)) wanted.get(client.bucket)?.push(client);

  const chunk: Omit<Chunk, "owner"> = { buckets: [], changed: [], unchanged: [], next: undefined };
  let bytes = 0;
  for (const [bucket, clients] of wanted) {
    chunk.buckets.push(bucket);
    for (const client of clients.sort((a, b) => (a.id < b.id ? -1 : 1))) {
      if (client.revision > since) chunk.changed.push(toSyncData(client));
      else chunk.unchanged.push(client.id);
      bytes += client.revision > since ? client.bytes : textBytes(client.id);
      if (bytes >= BATCH_BYTES) return { ...chunk, next: { bucket, id: client.id } };
    }
  }
  return chunk;
}
