// What callers of the archive code need before it is loaded.
import { ApiError } from "@muster/core";

/** Of one export, import or clone, so that every export can be imported. */
export const CONFIGS_MAX = 10_000;
export const UNPACKED_BYTES_MAX = 64 * 1024 * 1024;
/** With the folders, and the shadow file that macOS adds for each. */
export const ENTRIES_MAX = 4 * CONFIGS_MAX;

/** An entry that was not loaded. */
export interface Rejected {
  itemName: string;
  reason: string;
}

/** Nothing of the archive can be loaded. */
export class ArchiveError extends Error {
  readonly kind: "unreadable" | "metadata";

  constructor(kind: ArchiveError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function checkBatchSize(files: { content: string }[], metadata = ""): void {
  const refuse = (limit: string) =>
    new ApiError("limit_exceeded", `The chosen configs are over the limit of ${limit}. Take them in several parts.`);
  if (files.length > CONFIGS_MAX) throw refuse(`${CONFIGS_MAX} at a time`);
  let bytes = Buffer.byteLength(metadata);
  for (const { content } of files) {
    bytes += Buffer.byteLength(content);
    if (bytes > UNPACKED_BYTES_MAX) throw refuse(`${UNPACKED_BYTES_MAX} bytes`);
  }
}
