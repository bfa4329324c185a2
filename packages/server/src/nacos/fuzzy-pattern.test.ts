import { expect, test } from "vitest";
import { parsePattern } from "./fuzzy-pattern.ts";

const NAMES = ["db", "db.yaml", "my-db", "my-db.yaml", "web"];

test.for([
  ["db", ["db"]],
  ["*", NAMES],
  ["db*", ["db", "db.yaml"]],
  ["*db", ["db", "my-db"]],
  ["*db.*", ["db.yaml", "my-db.yaml"]],
  ["my*yaml", []],
] as const)("%s as a name or a group", ([part, expected]) => {
  const [byName, byGroup] = [parsePattern(`dev>>g>>${part}`), parsePattern(`dev>>${part}>>n`)];
  expect(NAMES.filter((name) => byName.matches({ group: "g", name }))).toEqual(expected);
  expect(NAMES.filter((group) => byGroup.matches({ group, name: "n" }))).toEqual(expected);
});

test.for(["dev>>g", "dev>>g>>", "d*>>g>>n", "dev>>g>>n>>more"])("%s is refused", (text) => {
  expect(() => parsePattern(text)).toThrow("must be namespace>>group>>name");
});
