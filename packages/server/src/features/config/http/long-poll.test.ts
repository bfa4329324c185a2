import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { httpPort } from "../../../fixtures/http-port.ts";
import { createSystemClock } from "../../../lib/system-clock.ts";
import { createListeners } from "../listeners.ts";
import type { ConfigService } from "../operations.ts";
import { createLongPolls } from "./long-poll.ts";

afterEach(() => vi.useRealTimers());

/** Polls for a config that never comes to exist. */
async function startPolls(pollsMax = 10) {
  const listeners = createListeners({ events: { on() {} }, md5: () => "" } as unknown as ConfigService);
  const polls = createLongPolls(listeners, pollsMax, createSystemClock());
  const app = await httpPort([{ method: "POST", path: "/", ...polls.poll }]);
  const held = () => listeners.ofConfig({ namespace: "public", group: "g", dataId: "a" }).length;
  const poll = (timeout: string) =>
    app.inject({
      method: "POST",
      url: "/?Listening-Configs=a%02g%02%01",
      headers: { "Long-Pulling-Timeout": timeout },
    });
  async function hold(timeout: string) {
    const reply = poll(timeout).then((response) => response);
    for (let turns = 0; held() === 0 && turns < 1_000; turns++) await nextTurn();
    return { reply };
  }
  return { polls, held, poll, hold };
}

test.for([
  ["30000", 29_500],
  ["1000", 10_000],
  ["99999999999", 120_000],
] as const)("a time-out of %s ms is held for %i ms", async ([timeout, holdMs]) => {
  const { held, hold } = await startPolls();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const { reply } = await hold(timeout);
  vi.advanceTimersByTime(holdMs - 1);
  expect(held()).toBe(1);
  vi.advanceTimersByTime(1);
  expect(held()).toBe(0);
  expect(await reply).toMatchObject({ statusCode: 200, body: "" });
});

test("a poll past the limit is refused, and not held", async () => {
  const { polls, held, poll, hold } = await startPolls(1);
  const { reply } = await hold("30000");
  expect(await poll("30000")).toMatchObject({ statusCode: 503, body: expect.stringContaining("limit of 1") });
  expect(held()).toBe(1);
  polls.releaseAll();
  expect((await reply).statusCode).toBe(200);
});
