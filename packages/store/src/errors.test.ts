import { expect, test } from "vitest";
import { consequenceOf, DatabaseError } from "./errors.ts";

const reason = "connect ECONNREFUSED 127.0.0.1:5432";
const down = (more = {}) => new DatabaseError("The database is unavailable.", { reason, ...more });

test.each([
  [down(), "The database is unavailable%s."],
  [
    down({ mayHaveWritten: true }),
    "The database is unavailable%s. Read the data back to see whether the write was stored.",
  ],
  [consequenceOf(down(), "Nothing is loaded."), "Nothing is loaded. The database is unavailable%s."],
])("a concealed error differs only in the driver's reason: %s", (error, template) => {
  expect(error.message).toBe(template.replace("%s", `: ${reason}`));
  expect(error.concealed()).toMatchObject({
    code: "unavailable",
    message: template.replace("%s", " (the node's log has the cause)"),
    reason: undefined,
    mayHaveWritten: error.mayHaveWritten,
  });
});

test("an error in our own words has nothing to conceal", () => {
  expect(new DatabaseError("The database's disk is full.").concealed().message).toBe("The database's disk is full.");
});
