import fc from "fast-check";
import { expect, test } from "vitest";
import { DubboUrl, matches } from "./index.ts";
import { categoriesOf, matchKey } from "./match.ts";

const RUNS = { seed: 20880, numRuns: 1_000 };
const maybe = (...values: string[]) => fc.constantFrom(undefined, ...values);
const urls = (parameters) =>
  fc
    .tuple(fc.constantFrom("A", "AB"), fc.record(parameters))
    .map(([path, parameters]) => new DubboUrl({ protocol: "dubbo", host: "h", path, parameters }));

const records = urls({
  category: maybe("providers", "consumers", "routers", "configurators"),
  group: maybe("a", "ab"),
  version: maybe("1", "1.0"),
  classifier: maybe("x"),
  enabled: maybe("true", "false"),
});
const subscriptions = urls({
  category: maybe("providers,routers", "-routers", "*"),
  group: maybe("", "a", "a,ab", "*"),
  version: maybe("1", "*"),
  classifier: maybe("x", "*"),
  enabled: maybe("*"),
  pid: maybe("1", "2"),
});
const ALL = { interface: "*", category: "*", group: "*", version: "*", classifier: "*", enabled: "*" };

test.each([
  ["A", "A", true],
  ["A", "AB", false],
  ["A*", "AB", false],
  ["A", "*", true],
  ["x?interface=A", "A", true],
  ["A", "A?category=routers", false],
  ["A?category=providers,routers", "A?category=routers", true],
  ["A?category=-routers", "A?category=consumers", true],
  ["A?category=-routers", "A?category=routers", false],
  ["A", "A?enabled=false", false],
  ["A", "A?enabled=no", false],
  ["A?enabled=*", "A?enabled=false", true],
  ["A?group=a, b", "A?group=b", true],
  ["A?group=ab", "A?group=a", false],
  ["A?group=a,", "A", false],
  ["A?group=", "A", false],
  ["A", "A?group=a", false],
  ["A?version=1,2", "A?version=1", false],
  ["A?version=1", "A?default.version=1", true],
  ["A", "A?classifier=x", true],
  ["A?classifier=x", "A", false],
])("a subscription to %s and a record of %s: %s", (subscription, record, expected) => {
  expect(matches(`consumer://h/${subscription}`, `dubbo://h:1/${record}`)).toBe(expected);
});

test("an admin gets every record, and a record's own URL gets it unless it is disabled", () => {
  const property = fc.property(records, (record) => {
    expect(matches(record.with({ parameters: ALL }), record)).toBe(true);
    expect(matches(record, record)).toBe(record.parameter("enabled") !== "false");
  });
  fc.assert(property, RUNS);
});

test("a wildcard never loses a record, and a match lies in a category that is read", () => {
  let matched = 0;
  const property = fc.property(subscriptions, records, (subscription, record) => {
    if (!matches(subscription, record)) return;
    matched++;
    expect(categoriesOf(subscription)).toContain(record.category);
    for (const key in ALL) expect(matches(subscription.with({ parameters: { [key]: "*" } }), record)).toBe(true);
  });
  fc.assert(property, RUNS);
  expect(matched).toBeGreaterThan(20);
});

test("subscriptions that share a cache entry match the same records", () => {
  const sample = fc.sample(records, { ...RUNS, numRuns: 200 });
  const verdicts = new Map();
  for (const subscription of fc.sample(subscriptions, RUNS)) {
    const verdict = sample.map((record) => Number(matches(subscription, record))).join("");
    expect(verdict).toBe(verdicts.get(matchKey(subscription)) ?? verdict);
    verdicts.set(matchKey(subscription), verdict);
  }
  expect(verdicts.size).toBeLessThan(RUNS.numRuns);
});
