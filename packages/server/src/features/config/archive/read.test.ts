import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import yazl from "yazl";
import { readArchive } from "./read.ts";

const CLEAN = "metadata:\n- group: G\n  dataId: a\n  type: text\n- group: G\n  dataId: b\n  type: yaml\n  desc: 订单\n";

async function read(metadata) {
  const zip = new yazl.ZipFile();
  for (const [name, text] of Object.entries({ ".metadata.yml": metadata, "G/a": "1", "G/b": "2" }))
    zip.addBuffer(Buffer.from(text), name);
  zip.end();
  return readArchive(await buffer(zip.outputStream), "public");
}

test.each([
  ["no-break spaces", CLEAN.replaceAll(" ", "\u00a0")],
  ["comments, blank lines and stray spaces", `\ufeff# ours\r\n${CLEAN.replaceAll("\n", "  \r\n\r\n")}`],
  ["another spelling of a type", CLEAN.replace("yaml", "YML")],
])("metadata with %s reads like the clean one", async (_, metadata) => {
  const drafts = [
    { dataId: "a", type: "text" },
    { dataId: "b", type: "yaml", description: "订单" },
  ];
  expect(await read(metadata)).toMatchObject({ drafts, rejected: [] });
});

test("a mistyped type and a missing field are named with their line", async () => {
  const { rejected } = await read(CLEAN.replace("yaml", "yaml."));
  expect(rejected).toEqual([{ itemName: "G/b", reason: expect.stringContaining("line 5 of .metadata.yml") }]);
  await expect(read(CLEAN.replace("  dataId: b\n", ""))).rejects.toThrow("item 2's dataId is missing, at line 5.");
});
