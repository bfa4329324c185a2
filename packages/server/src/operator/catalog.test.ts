import { createNode } from "@muster/core";
import fc from "fast-check";
import { pino } from "pino";
import { expect, test } from "vitest";
import { Access, ANYONE } from "../access/access.ts";
import { createCatalog } from "./catalog.ts";

const instance = {
  ip: "127.0.0.2",
  port: 1,
  cluster: "c",
  id: "",
  weight: 1,
  healthy: true,
  enabled: true,
  metadata: "{}",
};

function standalone() {
  const node = createNode({
    identity: { member: "a:1", boot: 1, generation: 1 },
    startStampMs: 1,
    clock: { nowMs: () => 0, after: () => () => {} },
    transport: { send() {} },
    log: pino({ enabled: false }),
    saveGeneration() {},
    onServing() {},
  });
  node.start();
  return node;
}

const step = fc.record({
  namespace: fc.constantFrom("a", "ab"),
  first: fc.nat(300),
  count: fc.oneof(fc.nat(3), fc.nat(400)),
  instances: fc.nat(2),
  search: fc.constantFrom("", "S1", "7"),
});

test("after any changes, the mended lists and the counters equal a fresh look at the index", () => {
  const check = fc.property(fc.array(step, { minLength: 5 }), (steps) => {
    const node = standalone();
    const catalog = createCatalog(node);
    for (const { namespace, first, count, instances: size, search } of steps) {
      const instances = Array.from({ length: size }, (_, port) => ({ ...instance, port }));
      for (let at = first; at < first + count; at++) {
        const service = `${namespace}##G@@s${at}`;
        const publication = { service, instances, stamp: 1, claimed: 1, orphan: false, graceMs: 0 };
        if (size > 0) node.clients.publish("client", "connection", publication);
        else node.clients.withdraw("client", service);
      }
      const { services } = catalog({ namespace: "a", search, offset: 0, limit: 1000 }, new Access(ANYONE, "read"));
      const expected = node.index.names("a", "G").filter((name) => name.includes(search.toLowerCase()));
      expect(services.map(({ service }) => service)).toEqual(expected);
      const keys = [...node.index.keys()];
      expect(node.stats).toMatchObject({ services: keys.length, instances: keys.flatMap(node.index.list).length });
    }
  });
  fc.assert(check, { numRuns: 20 });
});
