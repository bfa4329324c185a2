import fc from "fast-check";
import { expect, test } from "vitest";
import { matches } from "./name-watches.ts";

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });

test("a pattern matches what the same regular expression does", () => {
  const property = fc.property(textOf("a", "b", "*"), textOf("a", "b"), (pattern, name) => {
    expect(matches(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name));
  });
  fc.assert(property, { seed: 1, numRuns: 2_000 });
});
