import { Readable } from "node:stream";
import { ApiError } from "@muster/core";
import yazl from "yazl";
import type { Config } from "../model.ts";
import { checkBatchSize } from "./limits.ts";
import { METADATA_NAMES, writeMetadata } from "./metadata.ts";

/** Setting up a compressor costs more than it saves on less. */
const COMPRESS_FROM_LENGTH = 2_048;

/** A zip in one of Nacos's two export formats. */
export function writeArchive(configs: Config[], format: 1 | 2): NodeJS.ReadableStream {
  if (new Set(configs.map(({ namespace }) => namespace)).size > 1) {
    throw new ApiError("invalid_argument", "An archive holds one namespace, but the ids name configs of several.");
  }
  checkBatchSize(configs);
  const metadata = writeMetadata(configs, format);
  checkBatchSize(configs, metadata);
  const files = configs.map(({ group, dataId, content }) => ({ path: `${group}/${dataId}`, content }));
  if (metadata) files.push({ path: METADATA_NAMES[format], content: metadata });

  const zip = new yazl.ZipFile();
  for (const { path, content } of files) {
    // A group such as "c:" would read as a drive, so it goes under "./". Buffers would all be compressed at once.
    const name = /^[a-z]:/i.test(path) ? `./${path}` : path;
    // Java, and so Nacos, cannot read an entry that is both streamed and not compressed.
    if (content.length < COMPRESS_FROM_LENGTH) zip.addBuffer(Buffer.from(content), name, { compress: false });
    else zip.addReadStreamLazy(name, (provide) => provide(null, Readable.from([Buffer.from(content)])));
  }
  zip.end();
  return zip.outputStream;
}
