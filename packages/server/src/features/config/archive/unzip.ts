import { buffer } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import yauzl from "yauzl";
import { ArchiveError, ENTRIES_MAX, UNPACKED_BYTES_MAX } from "./limits.ts";

export interface ArchiveFile {
  /** The folders and the name, with either kind of slash as the separator. Nothing is ever written under it. */
  path: string[];
  bytes: Buffer;
  isLink: boolean;
}

// Signatures and sizes, from the zip format's specification (APPNOTE.TXT, 4.3.12 to 4.3.16).
const END_RECORD = { signature: 0x06054b50, bytes: 22, directoryAt: 16 };
const ZIP64_LOCATOR = { signature: 0x07064b50, bytes: 20, endRecordAt: 8 };
const ZIP64_END_RECORD = { signature: 0x06064b50, directoryAt: 48 };
const DIGITAL_SIGNATURE = 0x05054b50;
const DIRECTORY_ENTRY_BYTES = 46;
/** What may follow the directory's last entry. */
const DIRECTORY_ENDS = [END_RECORD.signature, ZIP64_END_RECORD.signature, DIGITAL_SIGNATURE];

const quoted = (name: string) => JSON.stringify(name.slice(0, 512));
const withSlashes = (name: string) => name.replaceAll("\\", "/");
const isLink = ({ externalFileAttributes }: yauzl.Entry) => externalFileAttributes >>> 28 === 0o12;
const overLimit = (cause: string) => new ArchiveError("unreadable", `${cause} Import it in several parts.`);

/** No checksum covers a name, but it is stored twice: in the directory, and before its content. */
async function nameOf(zip: yauzl.ZipFile, entry: yauzl.Entry): Promise<string> {
  const listed = withSlashes(String(entry.fileName));
  const stored = withSlashes(String((await zip.readLocalFileHeaderPromise(entry)).fileName));
  if (listed !== stored) throw new Error(`${quoted(stored)} is listed as ${quoted(listed)}`);
  return listed;
}

/** yauzl has checked these records, but does not tell what it found in them. */
function directoryStart(archive: Buffer, zip: yauzl.ZipFile): number {
  const end = archive.length - zip.comment.length - END_RECORD.bytes;
  const locator = end - ZIP64_LOCATOR.bytes;
  const isZip64 = locator >= 0 && archive.readUInt32LE(locator) === ZIP64_LOCATOR.signature;
  if (!isZip64) return archive.readUInt32LE(end + END_RECORD.directoryAt);
  const zip64End = Number(archive.readBigUInt64LE(locator + ZIP64_LOCATOR.endRecordAt));
  return Number(archive.readBigUInt64LE(zip64End + ZIP64_END_RECORD.directoryAt));
}

const bytesInDirectory = (entry: yauzl.Entry) =>
  DIRECTORY_ENTRY_BYTES + entry.fileNameLength + entry.extraFieldLength + entry.fileCommentLength;

async function readFiles(archive: Buffer): Promise<ArchiveFile[]> {
  // Decoding names itself, yauzl would refuse the whole archive for one odd name.
  const zip = await yauzl.fromBufferPromise(archive, { decodeStrings: false, validateEntrySizes: true });
  if (zip.entryCount > ENTRIES_MAX) {
    throw overLimit(`The archive has ${zip.entryCount} entries; the limit is ${ENTRIES_MAX}.`);
  }
  const entries: yauzl.Entry[] = [];
  for await (const entry of zip.eachEntry()) entries.push(entry);
  // yauzl stops at the count, which no checksum covers.
  const directoryEnd = entries.reduce((at, entry) => at + bytesInDirectory(entry), directoryStart(archive, zip));
  if (!DIRECTORY_ENDS.includes(archive.readUInt32LE(directoryEnd))) {
    throw new Error(`Its directory does not end after the ${zip.entryCount} entries that it counts`);
  }
  // An entry that holds more than it declares fails as soon as it passes that size.
  const declared = entries.reduce((sum, { uncompressedSize }) => sum + uncompressedSize, 0);
  if (declared > UNPACKED_BYTES_MAX) {
    throw overLimit(`The archive unpacks to ${declared} bytes; the limit is ${UNPACKED_BYTES_MAX}.`);
  }

  const files: ArchiveFile[] = [];
  for (const entry of entries) {
    const name = await nameOf(zip, entry);
    if (name.endsWith("/")) continue;
    if (entry.isEncrypted()) throw new ArchiveError("unreadable", "The archive has a password. Zip it again without.");
    const bytes = await buffer(await zip.openReadStreamPromise(entry));
    if (crc32(bytes) !== entry.crc32) throw new Error(`The checksum of ${quoted(name)} is wrong`);
    const path = name.split("/").filter((part) => part !== "" && part !== ".");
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
