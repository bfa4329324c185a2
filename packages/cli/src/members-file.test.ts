import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { parseMembers, toMember } from "./members.ts";
import { createMembersPoll } from "./members-file.ts";

const [A, B, C] = ["127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"];

/** Node A, following a file that lists A and B. */
function follow() {
  const folder = mkdtempSync(join(tmpdir(), "muster-members-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "cluster.conf");
  const write = (...lines) => writeFileSync(file, lines.join("\n"));
  write(A, B);

  const told = [];
  const errors = [];
  const options = { host: "127.0.0.1", port: 1, advertise: A, members: parseMembers(`${A},${B}`, 1, "").map(toMember) };
  const log = pino({ level: "error" }, { write: (line) => errors.push(JSON.parse(line).reason) });
  const poll = createMembersPoll(file, options, log, {
    setMembers: (members) => told.push(members.map((member) => member.id)),
    removed: () => told.push("removed"),
  });
  async function settle() {
    await poll();
    await poll();
  }
  return { folder, file, write, poll, settle, told, errors };
}

test("a half-written file is not acted on", async () => {
  const { write, poll, told } = follow();
  write(C);
  await poll();
  write(C, B, A);
  await poll();
  expect(told).toEqual([]);
  await poll();
  expect(told).toEqual([[C, B, A]]);
});

test("a new comment changes nothing, and a node that is left out is told", async () => {
  const { write, settle, told } = follow();
  write("# edited", A, B);
  await settle();
  write(B, C);
  await settle();
  expect(told).toEqual(["removed"]);
});

test.each([
  ["empty", ({ write }) => write(), /no members/],
  ["malformed", ({ write }) => write(B, "c:x"), /"c:x" in line 2/],
  ["missing", ({ file }) => rmSync(file), /no such file/],
  ["beyond loopback, with no secret", ({ write }) => write(A, "far.example"), /needs a secret/],
])("a file that is %s is logged once, and a mended one applies", async (_, spoil, reason) => {
  const node = follow();
  spoil(node);
  await node.settle();
  await node.settle();
  expect(node.errors).toEqual([expect.stringMatching(reason)]);
  node.write(A, C);
  await node.settle();
  expect(node.told).toEqual([[A, C]]);
});

test("a ConfigMap's swap of its symlink is followed", async () => {
  const { folder, file, settle, told } = follow();
  rmSync(file);
  symlinkSync("..data/cluster.conf", file);
  for (const [version, text] of Object.entries({ one: `${A},${C}`, two: A })) {
    mkdirSync(join(folder, version));
    writeFileSync(join(folder, version, "cluster.conf"), text);
    symlinkSync(version, join(folder, "..data_tmp"));
    renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
    await settle();
  }
  expect(told).toEqual([[A, C], [A]]);
});
