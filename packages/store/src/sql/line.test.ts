import { setImmediate as nextTurn } from "node:timers/promises";
import { CompiledQuery } from "kysely";
import { expect, test } from "vitest";
import { LOCK_TIMEOUT_MS, STATEMENT_TIMEOUT_MS, WAITING_MAX } from "../limits.ts";
import { createLine } from "./line.ts";

/** A line to a database that never answers, on a clock whose timers fire only when told to. */
function silentLine() {
  const timers = new Map();
  const sessions = [];
  const clock = {
    nowMs: () => 0,
    after(delayMs, callback) {
      timers.set(callback, delayMs);
      return () => timers.delete(callback);
    },
  };
  async function connect() {
    const session = { isOpen: true, query: () => new Promise(() => {}), close: () => (session.isOpen = false) };
    sessions.push(session);
    return session;
  }
  function fire(delayMs) {
    for (const [callback, ms] of [...timers]) if (ms === delayMs && timers.delete(callback)) callback();
  }
  return { line: createLine({ connect }, { scrub: (text) => text }, clock), sessions, fire };
}

test("callers have the connection one at a time, and one that gave up waiting is passed over", async () => {
  const { line, fire } = silentLine();
  const first = await line.acquireConnection();
  const impatient = line.acquireConnection();
  fire(LOCK_TIMEOUT_MS);
  await expect(impatient).rejects.toThrow("waited 5 s for its turn");

  const served = [];
  for (const name of ["second", "third"]) void line.acquireConnection().then(() => served.push(name));
  for (const expected of [[], ["second"], ["second", "third"]]) {
    await nextTurn();
    expect(served).toEqual(expected);
    await line.releaseConnection(first);
  }
});

test("a caller is refused at once when too many are waiting", async () => {
  const { line } = silentLine();
  await line.acquireConnection();
  for (let count = 0; count < WAITING_MAX; count++) void line.acquireConnection();
  await expect(line.acquireConnection()).rejects.toThrow("1000 calls are waiting");
});

test("a statement with no answer fails at its deadline, and its connection is dropped", async () => {
  const { line, sessions, fire } = silentLine();
  const statement = (await line.acquireConnection()).executeQuery(CompiledQuery.raw("select 1"));
  fire(STATEMENT_TIMEOUT_MS);
  await expect(statement).rejects.toThrow("did not answer within 10 s");
  expect(sessions).toMatchObject([{ isOpen: false }]);
});
