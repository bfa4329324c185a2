import { metadataText } from "@muster/core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ForwardedCall } from "./records.ts";

function takes(metadata) {
  const instance = { ip: "127.0.0.1", port: 1, cluster: "", id: "", weight: 1, healthy: true, enabled: true, metadata };
  return ForwardedCall.safeParse({ kind: "register", service: "a##b@@c", instance }).success;
}

test("a record's metadata may be any object of strings that a node writes", () => {
  const text = fc.string({ unit: "binary" });
  const entries = fc.array(fc.tuple(text, text));
  fc.assert(
    fc.property(entries, (pairs) => takes(metadataText(pairs))),
    { seed: 1 },
  );
  expect(takes(metadataText([["half", "\ud800"]]))).toBe(true);
  expect(takes(metadataText([["escapes", "\0".repeat(1024 * 1024)]]))).toBe(true);
  expect(takes(metadataText(Array.from({ length: 100_000 }, (_, at) => [`${at}`, ""])))).toBe(true);
});

test.for(["", "[]", '{"a":1}', '{"a":"b",}', '{"a":"b"}x', '{"a":"\n"}', String.raw`{"a":"\x"}`, '{"a":"b"},"c":{}'])(
  "but not %j, which would break the lists that hold it",
  (metadata) => expect(takes(metadata)).toBe(false),
);
