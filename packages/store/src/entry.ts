import { hash } from "node:crypto";
import { ApiError } from "@muster/core";
import { CHUNK_BYTES, CHUNK_ROWS, KEY_BYTES_MAX } from "./limits.ts";

export interface EntryId {
  kind: string;
  key: string;
}

/** All durable data is entries: a JSON document, and bytes that are kept exactly. */
export interface Entry extends EntryId {
  /** The number of its last change in the log. */
  version: number;
  json: string;
  content: Buffer;
  /** Of the content. */
  md5: string;
}

/** A row of the change log. After a restore from backup a number is used again, but its token is not. */
export interface Position {
  storeId: string;
  seq: number;
  token: string;
}

export const NO_CONTENT = Buffer.alloc(0);

export const md5Of = (content: Uint8Array): string => hash("md5", content);
export const idText = ({ kind, key }: EntryId): string => `${kind}:${key}`;
export const sizeOf = ({ json, content }: Pick<Entry, "json" | "content">): number => json.length + content.length;

/** Refuses what one of the databases would refuse or alter. */
export function checkKey(key: string): void {
  if (key.includes("\0") || !key.isWellFormed())
    throw new ApiError("invalid_argument", "A stored name may not hold a NUL character or half a surrogate pair.");
  if (Buffer.byteLength(key) > KEY_BYTES_MAX)
    throw new ApiError("limit_exceeded", `A stored name may take at most ${KEY_BYTES_MAX} bytes.`);
}

/** A slice that stayed in the cache would keep all of the buffer that it was cut from. */
export function ownBytes(bytes: Uint8Array): Buffer {
  if (bytes.length === 0) return NO_CONTENT;
  return Buffer.from((bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer);
}

export function* inChunks<Item>(items: Iterable<Item>, size: (item: Item) => number): Generator<Item[]> {
  let chunk: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    if (chunk.length === CHUNK_ROWS || (chunk.length > 0 && bytes + size(item) > CHUNK_BYTES)) {
      yield chunk;
      chunk = [];
      bytes = 0;
    }
    chunk.push(item);
    bytes += size(item);
  }
  if (chunk.length > 0) yield chunk;
}

export function keysByKind(ids: EntryId[]): Map<string, string[]> {
  const kinds = new Map<string, string[]>();
  for (const { kind, key } of ids) {
    if (!kinds.has(kind)) kinds.set(kind, []);
    kinds.get(kind)?.push(key);
  }
  return kinds;
}
