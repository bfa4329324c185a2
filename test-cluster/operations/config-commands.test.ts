import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import yazl from "yazl";
import { BUILT_COMMAND, environmentWith, startCluster } from "../harness/cluster.ts";
import { runMuster } from "../harness/command.ts";
import { send } from "../harness/http.ts";
import { createTempFolder } from "../harness/processes.ts";
import { AWKWARD } from "./awkward-contents.ts";

const cluster = await startCluster({ size: 1 });
const [node] = cluster.nodes;
const folder = createTempFolder();
afterAll(() => Promise.all([cluster.stop(), folder.remove()]));

const env = { MUSTER_SERVER: node.address };
const config = (args, input?) => runMuster(["config", ...args], { env, input, cwd: folder.path });
const md5 = (text) => createHash("md5").update(text).digest("hex");
const publish = (dataId, content, more = {}) =>
  send(`${node.url}/nacos/v1/cs/configs`, {}, { dataId, group: "DEFAULT_GROUP", content, ...more });
const stored = async (dataId, more = {}) => {
  const query = new URLSearchParams({ show: "all", dataId, group: "DEFAULT_GROUP", ...more });
  return JSON.parse((await send(`${node.url}/nacos/v1/cs/configs?${query}`)).text || "null");
};
/** `"$@"` is the command. */
const shell = (script) =>
  spawnSync("bash", ["-c", script, "bash", ...BUILT_COMMAND], { env: environmentWith(env), encoding: "utf8" });

test("content goes in and comes out byte for byte, also through a slow pipe", async () => {
  const content = AWKWARD.bom + Object.values(AWKWARD).join("");
  expect((await config(["put", "awkward", "--json"], content)).json()).toMatchObject({
    result: "created",
    md5: md5(content),
  });
  expect((await stored("awkward")).md5).toBe(md5(content));
  expect(shell('"$@" config get awkward | (read -rN0; sleep 1; md5sum)').stdout).toContain(md5(content));

  const { stdout, json } = await config(["get", "awkward", "--json"]);
  expect(json().content === content).toBe(true);
  expect(stdout).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
  expect(shell('"$@" config get awkward | head -c1 >/dev/null; exit $PIPESTATUS')).toMatchObject({
    status: 141,
    stderr: "",
  });
});

test("put keeps the details that no flag names, and writes nothing if nothing changes", async () => {
  writeFileSync(join(folder.path, "a.yml"), "a: 1\n");
  await config(["put", "shop.yml", "a.yml", "--description", "订单", "--tags", "x, y", "--app", "shop"]);
  expect((await config(["put", "shop.yml"], "a: 2\n")).stdout).toContain("updated");
  expect(await stored("shop.yml")).toMatchObject({
    content: "a: 2\n",
    type: "yaml",
    desc: "订单",
    configTags: "x,y",
    appName: "shop",
  });
  expect((await config(["put", "shop.yml"], "a: 2\n")).stdout).toContain("unchanged");
  expect((await config(["history", "shop.yml", "--json"])).json().total).toBe(2);
  await publish("shop.yml", "a: 3\n", { appName: "", config_tags: "" });
  expect(await stored("shop.yml")).toMatchObject({ configTags: "x,y", appName: "shop" });
  await config(["put", "shop.yml", "a.yml", "--tags", "", "--app", ""]);
  expect(await stored("shop.yml")).toMatchObject({ configTags: "", appName: "" });
});

test("of several writers who read the same version, one wins", async () => {
  await publish("race", "0");
  const writers = await Promise.all(["1", "2", "3"].map((text) => config(["put", "race", "--if-md5", md5("0")], text)));
  expect(writers.map(({ status }) => status).sort()).toEqual([0, 4, 4]);
  expect((await stored("race")).content).toBe(String(writers.findIndex(({ status }) => status === 0) + 1));
  expect((await config(["put", "race", "--if-absent"], "4")).status).toBe(4);
  expect((await config(["put", "deleted", "--if-md5", md5("0")], "4")).status).toBe(4);
  expect(await stored("deleted")).toBeNull();
});

test.each([
  [["get", "missing"], "", 3, /no config public\/DEFAULT_GROUP\/missing/],
  [["delete", "missing"], "", 3, /no config/],
  [["rollback", "missing"], "", 3, /no earlier version/],
  [["put", "x", "--if-md5", ""], "a", 1, /Invalid --if-md5 ""/],
  [["put", "x"], Buffer.from("a=1\nb=\xc4\xe3\xba\xc3", "latin1"), 1, /Line 2 of standard input is not UTF-8/],
  [["put", "x"], " \n", 1, /blank/],
  [["put", "x", "nowhere"], "", 1, /Cannot read nowhere: no such file/],
  [["put", "a b"], "a", 1, /^error: Param 'dataId' is illegal/],
  [["import", "-"], "not a zip", 1, /zip/i],
  [["export", "none.zip", "-n", "typo"], "", 3, /Nothing was written/],
])("%j is refused with its cause", async (args, input, status, cause) => {
  expect(await config(args, input)).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(cause) });
});

test("diff gives a patch that applies, and sees a change of line ends", async () => {
  const [before, after] = ["a\nb\n名\n", "a\r\nb\n名字"];
  await publish("compared", before);
  expect(await config(["diff", "compared", "-"], before)).toMatchObject({ status: 0, stdout: "" });
  const { status, stdout } = await config(["diff", "compared", "-"], after);
  expect(status).toBe(2);
  const file = join(folder.path, "compared");
  writeFileSync(file, before);
  execFileSync("patch", ["--binary", file], { input: stdout });
  expect(readFileSync(file, "utf8")).toBe(after);
});

test("history, diff and rollback follow a config through changes and a delete", async () => {
  for (const content of ["v1\n", "v2\n", "v3\n"]) await publish("story", content, { src_user: "\u001b[2J运维" });
  await publish("story", "beta\n", { betaIps: "127.0.0.1" });
  expect((await config(["diff", "story"])).stdout).toContain("-v2\n+v3\n");
  expect((await config(["history", "story"])).stdout).toContain("\\u001b[2J运维");
  const { entries } = (await config(["history", "story", "--json"])).json();
  expect(entries.map(({ change, release }) => change + release)).toEqual([
    "createdbeta",
    "changed",
    "changed",
    "created",
  ]);

  await config(["rollback", "story"]);
  expect((await config(["get", "story"])).stdout).toBe("v2\n");
  await config(["delete", "story"]);
  expect(await stored("story")).toBeNull();
  await config(["rollback", "story"]);
  expect((await stored("story")).content).toBe("v2\n");
  await config(["rollback", "story", String(entries.at(-1).id)]);
  expect((await stored("story")).content).toBe("v1\n");
});

test("an export imports into another namespace under each policy", async () => {
  await send(`${node.url}/nacos/v1/console/namespaces`, {}, { customNamespaceId: "copy", namespaceName: "copy" });
  for (const name of ["bom", "crlf"]) await publish(name, AWKWARD[name], { group: "MOVED" });
  const inCopy = (dataId) => stored(dataId, { group: "MOVED", tenant: "copy" }).then((found) => found?.content);
  await publish("bom", "mine", { group: "MOVED", tenant: "copy" });
  expect((await config(["export", "moved.zip", "-g", "MOVED", "--json"])).json().configs).toBe(2);
  expect(statSync(join(folder.path, "moved.zip")).mode & 0o777).toBe(0o600);

  expect((await config(["import", "moved.zip", "-n", "copy"])).status).toBe(4);
  expect(await inCopy("crlf")).toBeUndefined();
  const skipping = await config(["import", "moved.zip", "-n", "copy", "--on-conflict", "skip", "--json"]);
  expect(skipping.json()).toMatchObject({ imported: 1, skipped: [{ group: "MOVED", dataId: "bom" }] });
  expect([await inCopy("bom"), await inCopy("crlf")]).toEqual(["mine", AWKWARD.crlf]);
  shell('"$@" config export - -g MOVED | "$@" config import - -n copy --on-conflict overwrite');
  expect(await inCopy("bom")).toBe(AWKWARD.bom);
  expect((await config(["list", "b*", "-n", "copy", "--json"])).json().configs).toMatchObject([
    { dataId: "bom", md5: md5(AWKWARD.bom) },
  ]);
});

test("an export that cannot be written leaves the earlier archive whole", async () => {
  await publish("kept", "a", { group: "KEPT" });
  const file = join(folder.path, "earlier.zip");
  writeFileSync(file, "the earlier archive");
  const { status, stderr } = shell(`ulimit -f 0; "$@" config export '${file}' -g KEPT`);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/Cannot write .*earlier\.zip/)]);
  expect(readFileSync(file, "utf8")).toBe("the earlier archive");
});

test("an import names what it left out, and exits 2", async () => {
  const zip = new yazl.ZipFile();
  zip.addBuffer(Buffer.from("a"), "PART/good");
  zip.addBuffer(Buffer.from([0xff]), "PART/bad");
  zip.end();
  const stdout = "Rejected PART/bad: It is not UTF-8 text.\nImported 1 config into public.\n";
  expect(await config(["import", "-"], await buffer(zip.outputStream))).toMatchObject({ status: 2, stdout });
});
