import { expect, test } from "vitest";
import { desc } from "./config-names.ts";

test("a description as long as a request may be is refused for its length", () => {
  const { error } = desc.safeParse(`更${"a".repeat(25_000_000)}`);
  expect(error?.issues).toMatchObject([{ message: "must be at most 128 characters long" }]);
});
