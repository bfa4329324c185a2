import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { createTempFolder, spawnChild } from "../harness/processes.ts";
import { startMuster } from "./stores.ts";

test("the manual's examples run", async () => {
  await using muster = await startMuster();
  const home = createTempFolder();
  onTestFinished(home.remove);
  const manual = await readFile(new URL("../../docs/dubbo.md", import.meta.url), "utf8");
  const outputs = [];
  for (const [, example] of manual.matchAll(/```js\n(.*?)```/gs)) {
    const code = example.replace("muster-registry/", "@muster/").replace("127.0.0.1:8848", muster.nodes[0].address);
    const child = spawnChild([process.execPath, "--import", "tsx", "--input-type=module", "--eval", code], {
      cwd: fileURLToPath(new URL(".", import.meta.url)),
      env: { HOME: home.path },
    });
    expect(await child.exited, child.output()).toBe(0);
    outputs.push(child.output());
  }
  expect(outputs).toEqual(["[ '127.0.0.1:50051' ]\n", "a/com.acme.Greeter:1.0 true\n"]);
  const cache = `${home.path}/.dubbo/muster-shop-nacos-127.0.0.1-${muster.nodes[0].port}.json`;
  expect(await readFile(cache, "utf8")).toContain("tri://127.0.0.1:50051");
});
