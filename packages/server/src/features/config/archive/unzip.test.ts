import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import yazl from "yazl";
import { unzip } from "./unzip.ts";

function zipped(options?): Promise<Buffer> {
  const zip = new yazl.ZipFile();
  for (const name of ["G/a.yml", "G/b.yml"]) zip.addBuffer(Buffer.from("text"), name);
  zip.end(options);
  return buffer(zip.outputStream);
}

/** Changes the second file's name in the directory, and leaves the copy that stands before its content. */
async function listedAs(name: string): Promise<Buffer> {
  const archive = await zipped();
  archive.write(name, archive.lastIndexOf("G/b.yml"));
  return archive;
}

test.each(["G/c.yml", "G/b.ym/", "G/._yml"])("a name damaged into %s is refused", async (name) => {
  await expect(unzip(await listedAs(name))).rejects.toThrow(`damaged. "G/b.yml" is listed as "${name}"`);
});

test("the two copies of a name may differ in their kind of slash", async () => {
  expect(await unzip(await listedAs("G\\b.yml"))).toMatchObject([{ path: ["G", "a.yml"] }, { path: ["G", "b.yml"] }]);
});

test.each([0, 1])("an archive of two files that counts %i is refused", async (count) => {
  const archive = await zipped();
  const end = archive.lastIndexOf("PK\x05\x06");
  for (const offset of [8, 10]) archive.writeUInt16LE(count, end + offset);
  await expect(unzip(archive)).rejects.toThrow(`damaged. Its directory does not end after the ${count} entries`);
});

test("so is one in zip64 form", async () => {
  const archive = await zipped({ forceZip64Format: true });
  const end = archive.lastIndexOf("PK\x06\x06");
  for (const offset of [24, 32]) archive.writeBigUInt64LE(1n, end + offset);
  await expect(unzip(archive)).rejects.toThrow("damaged. Its directory does not end after the 1 entries");
});

test.each([
  { forceZip64Format: true },
  { comment: Buffer.from("注释") },
  { forceZip64Format: true, comment: Buffer.from("注释") },
])("an archive in zip64 form or with a comment is read: %j", async (options) => {
  expect(await unzip(await zipped(options))).toHaveLength(2);
});
