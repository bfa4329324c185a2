import fc from "fast-check";
import { expect, test } from "vitest";
import { isLinkLocal } from "../naming/probes.ts";
import { needOfRoute } from "./needs.ts";
import { toGrant, wildcard } from "./permissions.ts";

test("a wildcard matches what its regular expression does", () => {
  const text = (...letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
  const agrees = (pattern, value) =>
    wildcard(pattern)(value) === new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(value);
  fc.assert(fc.property(text("a", "b", "*"), text("a", "b"), agrees), { seed: 1, numRuns: 5_000 });
});

test.for([
  [":*:*", "public", "G", "config", "a", true],
  ["public:*:*", "publicity", "G", "config", "a", false],
  ["*:*:*", "dev", "G", "naming", "a", true],
  ["dev:a:b:naming/providers:x::", "dev", "a:b", "naming", "providers:x::", true],
  ["dev:*:config/*", "dev", "G", "naming", "a:config/b", false],
  ["dev:G:*/app.*", "dev", "G", "config", "app.yaml", true],
  ["dev:G:*/app.*", "dev", "G", "config", "apple", false],
])("%s covers %s %s %s %s: %s", ([resource, namespace, group, type, name, covered]) => {
  expect(toGrant({ resource, action: "r" }).covers({ namespace, group, type, name })).toBe(covered);
});

test("a route that nobody has listed needs what nobody has", () => {
  expect(needOfRoute("GET", "/nacos/v1/ns/instance/new")).toBeUndefined();
  expect(needOfRoute("POST", "/healthz")).toBeUndefined();
});

test("health probes know link-local addresses in each spelling", () => {
  expect(
    ["169.254.0.1", "::ffff:169.254.0.1", "::ffff:a9fe:1", "fe80::1", "fe80::1%lo", "FEBF::1"].filter(
      (one) => !isLinkLocal(one),
    ),
  ).toEqual([]);
  expect(["127.0.0.1", "169.255.0.1", "::1", "fec0::1"].filter(isLinkLocal)).toEqual([]);
});
