import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { appendToLog, readLog, rewriteLog } from "./framed-log.ts";

const FORMAT = { name: "test log", magic: "MUSTERXX", version: 1 };
const folder = await mkdtemp(join(tmpdir(), "muster-log-"));
const path = join(folder, "log");
afterAll(() => rm(folder, { recursive: true }));

const framesOf = (...bodies: string[]) => bodies.map((body) => [Buffer.from(body)]);

async function read(format = FORMAT) {
  const bodies: string[] = [];
  return { ...(await readLog(path, format, (body) => bodies.push(String(body)))), bodies };
}

test("a log is its magic word, its version, and each body after its length and CRC-32", async () => {
  await rewriteLog(path, FORMAT, [[Buffer.from("1234"), Buffer.from("56789")]]);
  expect(await readFile(path, "latin1")).toBe("MUSTERXX\x01\0\0\0\x09\0\0\0\x26\x39\xf4\xcb123456789");
});

test("frames of any size are read back in order, across many reads of the file", async () => {
  const bodies = [1, 700_000, 700_000, 3_000_000, 0, 5].map((size, at) => String(at).repeat(size));
  const first = await rewriteLog(path, FORMAT, framesOf(...bodies.slice(0, 2)));
  const added = await appendToLog(path, framesOf(...bodies.slice(2)));
  expect(await read()).toEqual({ state: "whole", bytes: first + added, bodies });
});

test.each([
  ["It is cut short.", (bytes: Buffer) => bytes.subarray(0, -1)],
  ["It is cut short.", (bytes: Buffer) => bytes.subarray(0, -6)],
  ["A checksum is wrong.", (bytes: Buffer) => bytes.fill("x", bytes.length - 1)],
])("reading stops at a damaged frame: %s", async (reason, damage) => {
  const atByte = await rewriteLog(path, FORMAT, framesOf("one"));
  await appendToLog(path, framesOf("two"));
  await writeFile(path, damage(await readFile(path)));
  expect(await read()).toEqual({ state: "damaged", atByte, reason, bodies: ["one"] });
});

test("nothing is read of a newer log, or of another kind of file", async () => {
  await rewriteLog(path, { ...FORMAT, version: 2 }, framesOf("one"));
  expect(await read()).toEqual({ state: "newer", version: 2, bodies: [] });
  expect(await read({ ...FORMAT, magic: "MUSTERYY" })).toMatchObject({ reason: "It is not a test log.", bodies: [] });
});
