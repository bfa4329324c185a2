// The checkpoint is a framed log. A frame holds one slice, in MessagePack.
import { join } from "node:path";
import { type CheckpointSlice, DEPARTURES, ENTRY_KINDS, type NodeCheckpoint } from "@muster/core";
import { appendToLog, type Frames, readLog, rewriteLog } from "@muster/store";
import type { Logger } from "pino";
import { z } from "zod";
import { newerFormat, StoredNumber } from "./node-file.ts";
import { ClientIds, Instance, pack, Records, unpack } from "./records.ts";

const FORMAT = { name: "checkpoint", magic: "MUSTERCP", version: 1 };
/** The log is rewritten once it is twice what it was, plus this. */
const GROWTH_BYTES = 1024 * 1024;

const numbers = { boot: StoredNumber, generation: StoredNumber, revision: StoredNumber, watermark: StoredNumber };
const times = { pulse: StoredNumber, silentMs: StoredNumber, orphanedMs: StoredNumber };
const Owner = z
  .object({
    member: z.string(),
    ...numbers,
    ...times,
    behind: z.boolean(),
    expired: z.boolean(),
    fate: z.enum(DEPARTURES),
  })
  .transform(({ pulse, behind, fate, ...same }) => ({
    ...same,
    heardStamp: pulse,
    missesMember: behind,
    departure: fate,
  }));
const Entry = z.object({
  stamp: StoredNumber,
  atMs: StoredNumber,
  kind: z.enum(ENTRY_KINDS),
  service: z.string(),
  by: z.string(),
  note: z.string(),
  before: z.array(Instance),
  after: z.array(Instance),
});
const Slice = z.object({
  records: z.array(z.object({ boot: StoredNumber, changed: Records, deleted: ClientIds })),
  owners: z.array(Owner).optional(),
  // Entries that this version cannot read must not cost the records.
  timeline: z.array(Entry).catch([]),
});

/** The file has its own keys for three of an owner's fields. */
function toStored({ records, owners, timeline }: CheckpointSlice) {
  const stored = owners?.map(({ departure, heardStamp, missesMember, silentMs, orphanedMs, ...same }) => {
    const { member, boot, generation, revision, watermark, ...flags } = same;
    const head = { member, boot, generation, revision, watermark, fate: departure };
    return { ...head, ...flags, pulse: heardStamp, behind: missesMember, silentMs, orphanedMs };
  });
  return { records, owners: stored, timeline };
}

const pathIn = (folder: string) => join(folder, "checkpoint");

/** The slices up to the first damaged one, such as the last if a crash cut it short. */
export async function readCheckpoint(folder: string, log: Logger): Promise<CheckpointSlice[]> {
  const path = pathIn(folder);
  const slices: CheckpointSlice[] = [];
  const found = await readLog(path, FORMAT, (body) => {
    const { records, owners, timeline } = Slice.parse(unpack(body));
    slices.push({ records, owners, timeline });
  });
  if (found.state === "newer") throw newerFormat(path, found.version, FORMAT.version);
  if (found.state === "damaged")
    log.warn({ path, at: found.atByte }, "The checkpoint is damaged; using what comes before the damage");
  return slices;
}

/** Gives a function that brings the file up to date. Calls must not overlap. */
export function checkpointWriter(folder: string, checkpoint: NodeCheckpoint): () => Promise<void> {
  let bytes = 0;
  let rewriteAtBytes = 0;

  function* changedSlices(): Frames {
    for (let done = false; !done; ) {
      const slice = checkpoint.nextSlice();
      yield [pack(toStored(slice))];
      done = slice.owners !== undefined;
    }
  }

  function* allSlices(): Frames {
    checkpoint.restart();
    yield* changedSlices();
  }

  return async () => {
    const limit = rewriteAtBytes;
    // If this save fails, the slices that it took are in no file, so the next one starts afresh.
    rewriteAtBytes = 0;
    if (bytes >= limit) {
      bytes = await rewriteLog(pathIn(folder), FORMAT, allSlices());
      rewriteAtBytes = 2 * bytes + GROWTH_BYTES;
      return;
    }
    if (checkpoint.isDue()) bytes += await appendToLog(pathIn(folder), changedSlices());
    rewriteAtBytes = limit;
  };
}
