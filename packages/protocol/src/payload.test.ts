import fc from "fast-check";
import { expect, test } from "vitest";
import { Payload } from "./gen/nacos.ts";
import { encodePayload } from "./payload.ts";

function expectAsGenerated(type, json, headers?, clientIp?) {
  const metadata = { type, headers: headers ?? {}, clientIp: clientIp ?? "" };
  const generated = Payload.encode({ metadata, body: { value: Buffer.from(json) } }).finish();
  expect(encodePayload(type, json, headers, clientIp).equals(generated)).toBe(true);
}

test("a payload's bytes are those of the generated encoder", () => {
  const text = fc.string({ unit: fc.constantFrom("a", '"', "\0", "é", "ÿ", "中", "😀", "\ud800"), minLength: 1 });
  const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const property = fc.property(
    fc.constantFrom("A", "InstanceResponse"),
    text,
    optional(fc.dictionary(fc.string(), fc.string())),
    optional(fc.ipV4()),
    expectAsGenerated,
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("also where a length takes another byte", () => {
  for (const limit of [2 ** 7, 2 ** 14, 2 ** 21]) {
    for (let length = limit - 5; length <= limit + 1; length++) expectAsGenerated("A", "x".repeat(length));
  }
});
