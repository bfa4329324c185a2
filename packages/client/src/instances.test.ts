import fc from "fast-check";
import { expect, test } from "vitest";
import { compareLists, pickFrom, WithServiceInfo } from "./instances.ts";

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();
const instances = fc.array(fc.record({ ip: fc.constant("a"), port: fc.nat(2), weight: fc.nat(2) }), { maxLength: 6 });

test("the differences lead from the old addresses to the new, even where an address repeats", () => {
  const property = fc.property(instances, instances, (before, now) => {
    const update = compareLists({ instances: before, stale: false }, { instances: now, stale: false });
    expect(update === undefined).toBe(`${sorted(before)}` === `${sorted(now)}`);
    const { added = [], removed = [], changed = [] } = update ?? {};
    const ports = (...lists) => sorted(lists.flat().map(({ port }) => port));
    expect(ports(before, added)).toEqual(ports(now, removed));
    for (const one of now) expect([...before, ...added, ...changed]).toContainEqual(one);
    for (const one of removed) expect(ports(added)).not.toContain(`${one.port}`);
  });
  fc.assert(property, { seed: 1 });
});

test("each instance is picked in proportion to its weight", () => {
  const all = [1, 0, 0.5, 2.5].map((weight, port) => ({ port, weight, healthy: true, cluster: "west" }));
  const counts = [0, 0, 0, 0];
  for (let step = 0; step < 400; step++) counts[pickFrom(all, "east", () => (step + 0.5) / 400).port]++;
  expect(counts).toEqual([100, 0, 50, 250]);
});

test("a sparse host gets defaults, any metadata key survives, and disabled hosts are left out", () => {
  const metadata = JSON.parse('{"__proto__":"x","gone":null}');
  const hosts = [
    { ip: "a", port: 1, metadata },
    { ip: "b", port: 2, enabled: false },
  ];
  expect(JSON.stringify(WithServiceInfo.parse({ serviceInfo: { name: "s", hosts } }).instances)).toBe(
    '[{"ip":"a","port":1,"cluster":"DEFAULT","weight":1,"healthy":true,"metadata":{"__proto__":"x"}}]',
  );
});
