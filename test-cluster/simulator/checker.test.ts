// Each story runs twice: with the real nodes, which keep the promises, and with a fault that the checker must catch.
import type { TestNode } from "@muster/core/testing";
import { expect, test } from "vitest";
import { cluster, times } from "./scenario.ts";

type Scene = ReturnType<typeof cluster>;

interface Case {
  fault: string;
  plant(node: TestNode): void;
  story(scene: Scene): void;
  verdict: RegExp;
}

function crashTheOwner({ world, a, provide }: Scene): void {
  times(10, () => provide("connection", a));
  world.advance(15_000);
  a.crash();
  world.advance(30_000);
}

const CASES: Case[] = [
  {
    fault: "takes itself for informed when it starts alone",
    plant({ parts: { vitals } }) {
      const enter = vitals.enter.bind(vitals);
      vitals.enter = (state) => {
        enter(state);
        vitals.informed = true;
      };
    },
    story({ world, a, c, provide }) {
      provide("connection", a);
      world.advance(3_000);
      c.crash({ loseDisk: true });
      world.network.cut([c]);
      c.start();
      world.advance(15_000);
    },
    verdict: /Promise 5 .* C answers "empty" without knowing/,
  },
  {
    fault: "never takes itself for informed after a restart",
    plant({ self, parts: { vitals } }) {
      if (self.generation === 1) return;
      const enter = vitals.enter.bind(vitals);
      vitals.enter = (state) => enter(state === "ready" ? "uninformed" : state);
      Object.defineProperty(vitals, "informed", { get: () => false, set() {} });
    },
    story({ world, c }) {
      world.advance(3_000);
      c.crash();
      c.start();
      world.advance(15_000);
    },
    verdict: /Promise 3 .* C is not ready/,
  },
  {
    fault: "takes a member that it hears for long out of touch",
    plant({ parts: { owners } }) {
      const { learn } = owners;
      owners.learn = (status) => {
        const isFromA = status.member === "A" && status.silentMs === 0;
        return learn(isFromA ? { ...status, silentMs: 19_500, orphanedMs: 19_500 } : status);
      };
    },
    story: crashTheOwner,
    verdict: /Promise 1 .* was dropped/,
  },
  {
    fault: "never counts a change as held, and drops a lost member's records",
    plant({ parts: { bus, clients, self } }) {
      Object.defineProperty(self.progress, "highestApplied", { value: Number.POSITIVE_INFINITY });
      bus.on("OwnerPresenceChanged", ({ owner }) => {
        if (owner.presence.state === "lost") for (const id of owner.clients.keys()) clients.remove(owner, id);
      });
    },
    story({ world, a, provide }) {
      provide("connection", a);
      world.advance(15_000);
      world.network.cut([a]);
      world.advance(10_000);
    },
    verdict: /Promise 1 .* was dropped/,
  },
  {
    fault: "never ends orphans",
    plant({ parts: { owners } }) {
      owners.expire = () => {};
    },
    story({ world, a, provide }) {
      const provider = provide("connection", a);
      world.advance(3_000);
      provider.want("vanished");
      a.crash();
      world.advance(60_000);
    },
    verdict: /Promise 2 .* past its deadline/,
  },
  {
    fault: "trusts the closes that it reads after a pause",
    plant({ parts: { vitals } }) {
      vitals.trustsCloses = () => true;
    },
    story({ world, a, provide }) {
      const provider = provide("connection", a);
      world.advance(3_000);
      const resume = a.pause();
      world.advance(4_000);
      provider.sdk.break();
      world.advance(2);
      resume();
      world.advance(10_000);
    },
    verdict: /Promise 1 .* was dropped/,
  },
];

for (const { fault, plant, story, verdict } of CASES) {
  test(`the checker catches a node that ${fault}`, () => {
    story(cluster());
    expect(() => story(cluster(3, plant))).toThrow(verdict);
  });
}
