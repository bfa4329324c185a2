import { expect, test } from "vitest";
import { joinHostPort, withoutBrackets } from "./address.ts";

test.each([
  ["127.0.0.1", "127.0.0.1:80", "127.0.0.1"],
  ["orders", "orders:80", "orders"],
  ["::1", "[::1]:80", "::1"],
  ["[::1]", "[::1]:80", "::1"],
  ["fe80::1%lo", "[fe80::1%lo]:80", "fe80::1%lo"],
])("%s is %s with a port, and %s to a socket", (host, joined, bare) => {
  expect(joinHostPort(host, 80)).toBe(joined);
  expect(withoutBrackets(host)).toBe(bare);
});
