// The checkpoint on disk: "MUSTERCP", a 32-bit version, then frames of a length, a CRC-32 and a slice in MessagePack.
import { type FileHandle, open, readFile } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { type CheckpointSlice, ENTRY_KINDS, FATES, type Node } from "@muster/core";
import { ifMissing, replaceFile } from "@muster/store";
import type { Logger } from "pino";
import { z } from "zod";
import { ClientIds, Instance, pack, Records, unpack } from "../peers/records.ts";
import { newerFormat, StoredNumber } from "./node-file.ts";

const MAGIC = "MUSTERCP";
const VERSION = 1;
const HEADER_BYTES = MAGIC.length + 4;
const FRAME_HEADER_BYTES = 8;
/** The log is rewritten once it is twice what it was, plus this. */
const GROWTH_BYTES = 1024 * 1024;

const numbers = { boot: StoredNumber, generation: StoredNumber, revision: StoredNumber, watermark: StoredNumber };
const times = { pulse: StoredNumber, silentMs: StoredNumber, orphanedMs: StoredNumber };
const Owner = z.object({
  member: z.string(),
  ...numbers,
  ...times,
  behind: z.boolean(),
  expired: z.boolean(),
  fate: z.enum(FATES),
});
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

const pathIn = (folder: string) => join(folder, "checkpoint");

function readFrame(bytes: Buffer, at: number): { slice: CheckpointSlice; end: number } | undefined {
  try {
    const end = at + FRAME_HEADER_BYTES + bytes.readUInt32LE(at);
    const content = bytes.subarray(at + FRAME_HEADER_BYTES, end);
    if (crc32(content) !== bytes.readUInt32LE(at + 4)) return undefined;
    const { records, owners, timeline } = Slice.parse(unpack(content));
    return { slice: { records, owners, timeline }, end };
  } catch {
    return undefined;
  }
}

/** The slices up to the first damaged one, such as the last if a crash cut it short. */
export async function readCheckpoint(folder: string, log: Logger): Promise<CheckpointSlice[]> {
  const path = pathIn(folder);
  const bytes = await readFile(path).catch(ifMissing);
  if (!bytes) return [];
  const hasHeader = bytes.length >= HEADER_BYTES && bytes.toString("latin1", 0, MAGIC.length) === MAGIC;
  const version = hasHeader ? bytes.readUInt32LE(MAGIC.length) : 0;
  if (version > VERSION) throw newerFormat(path, version, VERSION);
  const slices: CheckpointSlice[] = [];
  let at = hasHeader ? HEADER_BYTES : 0;
  for (let frame = hasHeader && readFrame(bytes, at); frame; frame = readFrame(bytes, at)) {
    slices.push(frame.slice);
    at = frame.end;
  }
  if (at < bytes.length || !hasHeader)
    log.warn({ path, at }, "The checkpoint is damaged; using what comes before the damage");
  return slices;
}

/** Gives a function that brings the file up to date. Calls must not overlap. */
export function checkpointWriter(folder: string, checkpoint: Node["checkpoint"]): () => Promise<void> {
  let bytes = 0;
  let rewriteAtBytes = 0;

  /** Each write yields, so a large state never blocks the node for longer than one slice takes. */
  async function writeSlices(file: FileHandle): Promise<void> {
    for (let done = false; !done; ) {
      const slice = checkpoint.nextSlice();
      const content = pack(slice);
      const header = Buffer.alloc(FRAME_HEADER_BYTES);
      header.writeUInt32LE(content.length);
      header.writeUInt32LE(crc32(content), 4);
      await file.writeFile(Buffer.concat([header, content]));
      bytes += FRAME_HEADER_BYTES + content.length;
      done = slice.owners !== undefined;
    }
  }

  async function rewrite(file: FileHandle): Promise<void> {
    const header = Buffer.alloc(HEADER_BYTES, MAGIC);
    header.writeUInt32LE(VERSION, MAGIC.length);
    await file.writeFile(header);
    bytes = HEADER_BYTES;
    checkpoint.restart();
    await writeSlices(file);
  }

  return async () => {
    const limit = rewriteAtBytes;
    // If this save fails, the slices that it took are in no file, so the next one starts afresh.
    rewriteAtBytes = 0;
    if (bytes >= limit) {
      await replaceFile(pathIn(folder), rewrite);
      rewriteAtBytes = 2 * bytes + GROWTH_BYTES;
      return;
    }
    if (checkpoint.isDue()) {
      const file = await open(pathIn(folder), "a");
      await writeSlices(file)
        .then(() => file.datasync())
        .finally(() => file.close());
    }
    rewriteAtBytes = limit;
  };
}
