import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import yauzl from "yauzl";
import { ArchiveError, ENTRIES_MAX, UNPACKED_BYTES_MAX } from "./archive-limits.ts";

export interface ArchiveFile {
  /** The folders and the name, with either kind of slash as the separator. Nothing is ever written under it. */
  path: string[];
  bytes: Buffer;
  isLink: boolean;
}

const open = promisify<Buffer, yauzl.Options, yauzl.ZipFile>(yauzl.fromBuffer);
const isLink = ({ externalFileAttributes }: yauzl.Entry) => externalFileAttributes >>> 28 === 0o12;
const overLimit = (cause: string) => new ArchiveError("unreadable", `${cause} Import it in several parts.`);

function listEntries(zip: yauzl.ZipFile): Promise<yauzl.Entry[]> {
  const entries: yauzl.Entry[] = [];
  return new Promise((resolve, reject) => {
    zip.on("entry", (entry) => entries.push(entry));
    zip.on("end", () => resolve(entries)).on("error", reject);
  });
}

async function readFiles(archive: Buffer): Promise<ArchiveFile[]> {
  // Decoding names itself, yauzl would refuse the whole archive for one odd name.
  const zip = await open(archive, { decodeStrings: false, validateEntrySizes: true });
  if (zip.entryCount > ENTRIES_MAX) {
    zip.on("error", () => {}).close();
    throw overLimit(`The archive has ${zip.entryCount} entries; the limit is ${ENTRIES_MAX}.`);
  }
  const entries = await listEntries(zip);
  // An entry that holds more than it declares fails as soon as it passes that size.
  const declared = entries.reduce((sum, { uncompressedSize }) => sum + uncompressedSize, 0);
  if (declared > UNPACKED_BYTES_MAX) {
    throw overLimit(`The archive unpacks to ${declared} bytes; the limit is ${UNPACKED_BYTES_MAX}.`);
  }

  const read = promisify<yauzl.Entry, NodeJS.ReadableStream>(zip.openReadStream.bind(zip));
  const files: ArchiveFile[] = [];
  for (const entry of entries) {
    const name = String(entry.fileName);
    if (/[\\/]$/.test(name)) continue;
    if (entry.isEncrypted()) throw new ArchiveError("unreadable", "The archive has a password. Zip it again without.");
    const bytes = await buffer(await read(entry));
    if (crc32(bytes) !== entry.crc32) throw new Error(`The checksum of ${JSON.stringify(name.slice(0, 512))} is wrong`);
    const path = name.split(/[\\/]/).filter((part) => part !== "" && part !== ".");
    files.push({ path, bytes, isLink: isLink(entry) });
  }
  return files;
}

/** Unpacks a whole archive in memory, or fails. */
export function unzip(archive: Buffer): Promise<ArchiveFile[]> {
  return readFiles(archive).catch((error: Error) => {
    if (error instanceof ArchiveError) throw error;
    throw new ArchiveError("unreadable", `The file is not a zip archive, or it is damaged. ${error.message}`);
  });
}
