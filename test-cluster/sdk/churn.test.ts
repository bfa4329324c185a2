import fc from "fast-check";
import { expect, test } from "vitest";
import { eventually } from "../harness/wait.ts";
import { refusal, startStandIn } from "./stand-in.ts";
import { at, lastHas, listed, open, portsOf, record, sharedNodes } from "./support.ts";

const nodes = sharedNodes(1);
const SEEDS = Array.from({ length: process.env.FULL ? 20 : 2 }, (_, index) => index + 1);
const STEADY = 9;
const lost = () => Promise.reject(new Error("Connection lost"));

const FAULTS = {
  none: (forward) => forward(),
  requestLost: lost,
  replyLost: (forward) => forward().then(lost),
  forgotten: () => refusal("ErrorResponse", 301),
  rateLimited: () => refusal("InstanceResponse", 503),
  failedAfterAll: (forward) => forward().then(() => refusal("ErrorResponse", 500)),
};

test.each(SEEDS)("under faults the last call wins, and a steady instance stays listed (seed %i)", async (seed) => {
  const service = `churn-${seed}`;
  const standIns = await Promise.all([0, 1, 2].map(() => startStandIn(nodes[0])));
  const provider = await open(standIns, { timeoutMs: 60_000 });
  await provider.register(service, at(STEADY));
  const updates = record((await open(nodes)).watch(service));
  await lastHas(updates, [STEADY]);

  const faults = fc.sample(fc.constantFrom("none", "none", ...Object.keys(FAULTS)), { seed, numRuns: 14 });
  for (const standIn of standIns) {
    standIn.onRequest = ({ body }, forward) => FAULTS[(body.serviceName && faults.pop()) || "none"](forward);
  }
  // Each port has a caller of its own, and their calls overlap.
  const turns = fc.sample(fc.integer({ min: 8, max: 13 }), { seed, numRuns: 3 });
  const held = await Promise.all(
    turns.map(async (count, port) => {
      for (let turn = 0; turn < count; turn += 2) {
        const registration = await provider.register(service, at(port));
        if (turn + 1 === count) return [port];
        const removal = registration.deregister();
        if (turn % 4 === 0) expect(await removal).toBe(true);
      }
      return [];
    }),
  );

  const expected = [...held.flat(), STEADY];
  await eventually(() => expect(standIns.reduce((sum, one) => sum + one.connections(), 0)).toBe(1), {
    timeoutMs: 40_000,
  });
  await listed(nodes[0], service, expected);
  await lastHas(updates, expected);
  expect(faults).toEqual([]);
  expect(updates.flatMap(({ removed }) => portsOf(removed))).not.toContain(STEADY);
});
