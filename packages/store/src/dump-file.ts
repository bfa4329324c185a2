// The dump on disk: "MUSTERDP", a 32-bit version, then frames. A frame is its length, a CRC-32, the length of a JSON
// index, that index, and the contents that it lists. The last frame of each save holds the position in the log.
import { type FileHandle, open } from "node:fs/promises";
import { crc32 } from "node:zlib";
import type { Update } from "./cache.ts";
import { type Entry, idText, inChunks, NO_CONTENT, type Position, sizeOf } from "./entry.ts";
import { UnusableStore } from "./errors.ts";
import { ifMissing } from "./files.ts";

const MAGIC = "MUSTERDP";
const VERSION = 1;
const HEADER_BYTES = MAGIC.length + 4;
const FRAME_HEADER_BYTES = 8;

interface Index {
  /** Only the kind and the key, if the entry was deleted. */
  entries: (
    | [string, string]
    | [kind: string, key: string, version: number, md5: string, json: string, bytes: number]
  )[];
  position?: Position;
}

/** One buffer for all frames, because a large dump's garbage would otherwise double the node's memory. */
function createScratch(): (bytes: number) => Buffer {
  let buffer = NO_CONTENT;
  return (bytes) => {
    if (buffer.length < bytes) buffer = Buffer.allocUnsafe(2 * bytes);
    return buffer.subarray(0, bytes);
  };
}

function encodeFrame(scratch: (bytes: number) => Buffer, updates: Update[], position?: Position): Buffer {
  const entries = updates.map(({ kind, key, entry }): Index["entries"][number] =>
    entry ? [kind, key, entry.version, entry.md5, entry.json, entry.content.length] : [kind, key],
  );
  const index = Buffer.from(JSON.stringify({ entries, position }));
  const parts = [index, ...updates.map(({ entry }) => entry?.content ?? NO_CONTENT)];
  let at = FRAME_HEADER_BYTES + 4;
  const frame = scratch(parts.reduce((bytes, part) => bytes + part.length, at));
  for (const part of parts) at += part.copy(frame, at);
  frame.writeUInt32LE(frame.length - FRAME_HEADER_BYTES, 0);
  frame.writeUInt32LE(index.length, FRAME_HEADER_BYTES);
  frame.writeUInt32LE(crc32(frame.subarray(FRAME_HEADER_BYTES)), 4);
  return frame;
}

function applyFrame(body: Buffer, entries: Map<string, Entry>): Position | undefined {
  let at = 4 + body.readUInt32LE(0);
  const index: Index = JSON.parse(body.toString("utf8", 4, at));
  for (const row of index.entries) {
    if (row.length === 2) {
      entries.delete(idText({ kind: row[0], key: row[1] }));
      continue;
    }
    const [kind, key, version, md5, json, bytes] = row;
    const content = bytes === 0 ? NO_CONTENT : Buffer.allocUnsafeSlow(bytes);
    at += body.copy(content, 0, at, at + bytes);
    entries.set(idText({ kind, key }), { kind, key, version, json, content, md5 });
  }
  return index.position;
}

export async function writeHeader(file: FileHandle): Promise<void> {
  const header = Buffer.alloc(HEADER_BYTES, MAGIC);
  header.writeUInt32LE(VERSION, MAGIC.length);
  await file.writeFile(header);
}

/** Gives the number of bytes written. */
export async function writeFrames(file: FileHandle, updates: Iterable<Update>, position: Position): Promise<number> {
  const scratch = createScratch();
  let bytes = 0;
  const write = (frame: Buffer) => {
    bytes += frame.length;
    return file.writeFile(frame);
  };
  let last: Update[] | undefined;
  for (const chunk of inChunks(updates, ({ entry }) => (entry ? sizeOf(entry) : 0))) {
    if (last) await write(encodeFrame(scratch, last));
    last = chunk;
  }
  await write(encodeFrame(scratch, last ?? [], position));
  return bytes;
}

/** Throws on any damage: what comes before it may be long out of date. */
export async function readDump(path: string) {
  const file = await open(path).catch(ifMissing);
  if (!file) return undefined;
  try {
    const { size } = await file.stat();
    const scratch = createScratch();
    let at = 0;
    const read = async (bytes: number) => {
      if (at + bytes > size) throw new Error("It is cut short.");
      const { buffer } = await file.read(scratch(bytes), 0, bytes, at);
      at += bytes;
      return buffer;
    };

    const header = await read(HEADER_BYTES);
    if (header.toString("latin1", 0, MAGIC.length) !== MAGIC) throw new Error("It is not a dump.");
    const version = header.readUInt32LE(MAGIC.length);
    if (version > VERSION) {
      const cause = `${path} has format ${version}, and this Muster reads up to ${VERSION}.`;
      throw new UnusableStore(`${cause} Run a newer Muster, or delete the file.`);
    }
    const entries = new Map<string, Entry>();
    let position: Position | undefined;
    while (at < size || !position) {
      const frameHeader = await read(FRAME_HEADER_BYTES);
      const [length, checksum] = [frameHeader.readUInt32LE(0), frameHeader.readUInt32LE(4)];
      const body = await read(length);
      if (crc32(body) !== checksum) throw new Error("A checksum is wrong.");
      position = applyFrame(body, entries);
    }
    return { entries: [...entries.values()], position, bytes: size };
  } finally {
    await file.close();
  }
}
