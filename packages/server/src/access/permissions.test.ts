import { expect, test } from "vitest";
import { toGrant } from "./permissions.ts";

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
