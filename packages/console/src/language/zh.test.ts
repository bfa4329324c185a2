import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { zh } from "./zh.ts";

const valuesOf = (text) => (text.match(/\{\w+\}/g) ?? []).sort();

test("each translation shows the same values as its English", () => {
  for (const [english, chinese] of Object.entries(zh)) expect(valuesOf(chinese), english).toEqual(valuesOf(english));
});

test("each text is used", () => {
  const folder = new URL("..", import.meta.url);
  const files = readdirSync(folder, { recursive: true }).filter((name) => /(?<!zh|test)\.tsx?$/.test(name));
  const source = files.map((name) => readFileSync(new URL(name, folder), "utf8")).join();
  expect(Object.keys(zh).filter((english) => !source.includes(`"${english}"`))).toEqual([]);
});
