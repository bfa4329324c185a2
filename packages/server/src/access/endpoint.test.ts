import { expect, test, vi } from "vitest";
import { Access } from "./access.ts";
import { oneOf, read, serve, write } from "./endpoint.ts";
import { toGrant } from "./permissions.ts";

const grants = [toGrant({ resource: "dev:*:config/mine", action: "r" })];
const reader = () => ({ access: new Access({ name: "ann", isAdmin: false, grants }) });
const config = (name, namespace = "dev") => ({ namespace, group: "G", type: "config", name });
const about = (scope) => ({ find: () => "found", scopeOf: () => scope });

test.for([
  ["another config", read(about(config("yours"))), "read dev:G:config/yours"],
  ["a write to its own", write(about(config("mine"))), "write dev:G:config/mine"],
  ["a list with one other", read(about([config("mine"), config("yours")])), "read dev:G:config/yours"],
  ["another namespace", read(about({ within: "prod" })), "read in namespace prod"],
  ["a write in its namespace", write(about({ within: "dev" })), "write in namespace dev"],
  ["an id in a closed namespace", read(about({ ...config("secret", "prod"), alias: "config 7" })), "use config 7."],
  ["an admin's scope", read(about("admin")), "ROLE_ADMIN"],
  ["an admin's route", "admin", "ROLE_ADMIN"],
])("a reader of one config never reaches the handler for %s", async ([_name, need, words]) => {
  const handle = vi.fn();
  expect(() => serve({ need, handle }, reader())).toThrow(words);
  expect(() =>
    serve(
      oneOf("read", () => ({ need, handle })),
      reader(),
    ),
  ).toThrow(words);
  if (need.find) {
    const late = { ...need, find: async () => "found" };
    await expect(serve({ need: late, handle }, reader())).rejects.toThrow(words);
  }
  expect(handle).not.toHaveBeenCalled();
});

test("a handler gets what was found and checked, in the same turn", () => {
  expect(serve({ need: read(about(config("mine"))), handle: (_call, found) => found }, reader())).toBe("found");
});

test.for([true, false])("of several operations at one address, the chosen one's audit counts: %s", (audit) => {
  const call = reader();
  serve(
    oneOf("write", () => ({ need: "login", audit: () => audit, handle() {} })),
    call,
  );
  expect(call.access.isAudited).toBe(audit);
});
