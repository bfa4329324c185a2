import fc from "fast-check";
import { expect, test } from "vitest";
import { toContent, toEditable } from "./line-ends.ts";

test("any mix of line ends comes out of the editor as it went in", () => {
  const content = fc.string({ unit: fc.constantFrom("a", "\r", "\n", "\r\n", "\ufeff") });
  fc.assert(fc.property(content, (text) => void expect(toContent(toEditable(text))).toBe(text)));
});
