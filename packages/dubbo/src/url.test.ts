import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { DubboError, DubboUrl } from "./index.ts";

const RUNS = { seed: 20880, numRuns: 300 };
const textOf = (characters: string, minLength = 0) =>
  fc.string({ unit: fc.constantFrom(...characters), minLength, maxLength: 8 });

const parts = fc.record({
  protocol: fc.constantFrom("dubbo", "tri", "consumer", "x+y"),
  host: fc.oneof(
    textOf("ab1.-_", 1),
    fc.ipV4(),
    fc.ipV6().map((ip) => `[${ip}]`),
    fc.constant("fe80:0:0:0:1:2:3:4"),
  ),
  port: fc.oneof(fc.constant(0), fc.nat(65_535)),
  path: textOf("ab./:@$*%é"),
  username: textOf("ab@%"),
  password: textOf("ab@:%&"),
  parameters: fc.dictionary(
    fc.oneof(textOf("abZ1.-_?é", 1), fc.constantFrom("__proto__", "constructor", "10", "9")),
    textOf("ab =?#/:@%+,é\n").map((value) => value.trim()),
  ),
});

test("any URL reads back from its text with the same parts", () => {
  const property = fc.property(parts, (given) => {
    const parsed = DubboUrl.parse(new DubboUrl(given).toFullString());
    const { parameters, ...rest } = given;
    expect({ ...parsed, parameters: undefined }).toEqual(rest);
    expect(new Map(Object.entries(parsed.parameters))).toEqual(new Map(Object.entries(parameters)));
  });
  fc.assert(property, RUNS);
});

test("the order of parameters does not change a record's identity", () => {
  const property = fc.property(parts, (given) => {
    const parameters = Object.fromEntries(Object.entries(given.parameters).reverse());
    expect(new DubboUrl({ ...given, parameters }).toFullString()).toBe(new DubboUrl(given).toFullString());
  });
  fc.assert(property, RUNS);
});

test("any text is either refused as invalid, or read into a form that is stable", () => {
  const junk = fc.string({ unit: fc.constantFrom(..."aaaa11:::/@?&;=#[]% \n"), maxLength: 16 });
  const outcomes = new Set();
  const property = fc.property(fc.constantFrom("", "dubbo://", "dubbo://h/", "dubbo://h?"), junk, (start, rest) => {
    let text: string;
    try {
      text = DubboUrl.parse(start + rest).toFullString();
    } catch (error) {
      expect(error).toBeInstanceOf(DubboError);
      expect(error.message).not.toContain("\n");
      return void outcomes.add(error.code);
    }
    outcomes.add("read");
    expect(DubboUrl.parse(text).toFullString()).toBe(text);
  });
  fc.assert(property, { ...RUNS, numRuns: 2_000 });
  expect(outcomes).toEqual(new Set(["invalid", "read"]));
});

test.each([
  ["dubbo://h:1/p?b=2&a=1&Z=0&10=x&9=y", "dubbo://h:1/p?10=x&9=y&Z=0&a=1&b=2"],
  ["dubbo://h:0/p?bare;a= 1 &&", "dubbo://h/p?a=1&bare="],
  ["dubbo://h/p#part?rule=a%20b=c?d#e", "dubbo://h/p?rule=a%20b=c?d#e"],
  ["\ufeff dubbo://u:p@ss@h:1/p?a=1\r\n", "dubbo://u:p@ss@h:1/p?a=1"],
])("%j is written as %j", (text, full) => {
  expect(DubboUrl.parse(text).toFullString()).toBe(full);
});

test.each([
  ["dubbo://[::1]:20880/p", "[::1]", 20880],
  ["dubbo://fe80:0:0:0:1:2:3:4:8080/p", "fe80:0:0:0:1:2:3:4", 8080],
  ["consumer://fe80:0:0:0:1:2:3:4/p", "fe80:0:0:0:1:2:3:4", 0],
  ["consumer://fe80::1%en0/p", "fe80::1%en0", 0],
])("%s has the host %s and the port %i", (text, host, port) => {
  expect(DubboUrl.parse(text)).toMatchObject({ host, port });
});

test.each([
  ["127.0.0.1:20880", "lacks"],
  ["://h/p", "protocol"],
  ["dubbo:///p", "no host"],
  ["dubbo://h:http/p", "port"],
  ["dubbo://h:65536/p", "port"],
  ["nacos://a:1,b:2", "one host"],
])("%s is refused", (text, cause) => {
  expect(() => DubboUrl.parse(text)).toThrow(cause);
});

test("a value that Dubbo would split is refused", () => {
  expect(() => new DubboUrl({ protocol: "dubbo", host: "h", parameters: { rule: "a&b" } })).toThrow('"rule"');
});

test("default.x supplies x, and the interface parameter beats the path", () => {
  const url = DubboUrl.parse("dubbo://h/context?interface=Greeter&default.group=blue&default.version=1&version=2");
  expect(url.serviceKey).toBe("blue/Greeter:2");
  expect(url.with({ parameters: { version: undefined, interface: undefined } }).serviceKey).toBe("blue/context:1");
});

test("credentials show only in the full string", () => {
  const url = DubboUrl.parse("redis://me:hunter2@h:1?password=hunter2&session=9");
  for (const shown of [`${url}`, JSON.stringify(url), inspect(url)]) expect(shown).toContain("redis://h:1?session=9");
  for (const text of ["redis://me:hunter2/x@h", "redis://me:hunter2?@h", "redis://h:x?password=hunter2@hunter2"])
    expect(() => DubboUrl.parse(text)).toThrow(/^(?!.*hunter2).*not a Dubbo URL/);
});
