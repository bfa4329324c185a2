import { Socket } from "node:net";
import { PassThrough } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { createSystemClock } from "../../lib/system-clock.ts";
import { pushUntilAcked } from "./acked-push.ts";
import { Session, type Stream } from "./session.ts";

afterEach(() => vi.useRealTimers());

function startPush(signal = new AbortController().signal) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const session = new Session(new Socket(), { maxCallsPerSecond: 1 }, false);
  const stream = new PassThrough({ objectMode: true });
  session.streams.add(stream as unknown as Stream);
  let requestIds = 0;
  const node = { clock: createSystemClock(), nextRequestId: () => String(++requestIds) };
  const push = { type: "Push", module: "config", fields: { a: 1 }, isWanted: () => true, signal } as const;
  return { session, sent: () => stream.readableLength, outcome: pushUntilAcked(node, session, push) };
}

test("a push that is never acknowledged is given up after six tries, and the connection stays", async () => {
  const { session, sent, outcome } = startPush();
  await vi.advanceTimersByTimeAsync(600_000);
  expect([await outcome, sent(), session.closing]).toEqual([false, 6, false]);
});

test("an ack of a retry ends it", async () => {
  const { session, sent, outcome } = startPush();
  await vi.advanceTimersByTimeAsync(4_000);
  session.acked("2", true);
  expect([await outcome, sent()]).toEqual([true, 2]);
});

test("an abort between tries ends it at once", async () => {
  const round = new AbortController();
  const { sent, outcome } = startPush(round.signal);
  await vi.advanceTimersByTimeAsync(3_100);
  round.abort();
  expect([await outcome, sent()]).toEqual([false, 1]);
});

test("the connection's end ends it at once", async () => {
  const { session, outcome } = startPush();
  session.ended();
  expect(await outcome).toBe(false);
});
