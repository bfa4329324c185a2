// Requests of the server's own, such as config change notices, share the table of acks with pushes.
import { expect, test } from "vitest";
import { cluster, ORDERS } from "./scenario.ts";

const TIMEOUT_MS = 3_000;

/** A client that acks its pushes and probes, and leaves the acks of other requests to the test. */
function connected() {
  const { world, a, provide } = cluster(1);
  const { connections } = a.node;
  const ack = (requestId: string, succeeded = true) => connections.acked(connection, requestId, succeeded);
  const ackSoon = (requestId: string) => world.scheduler.after(1, () => ack(requestId));
  const connection = connections.open("client", {
    graceMs: 0,
    describe: () => ({ ip: "127.0.0.1", port: 1, agent: "", app: undefined }),
    push: ({ requestId }) => ackSoon(requestId),
    probe: ackSoon,
    close() {},
  });
  function request(timeoutMs = TIMEOUT_MS) {
    const ids: string[] = [];
    const outcomes: boolean[] = [];
    connections.request(
      connection,
      timeoutMs,
      (id) => ids.push(id),
      (succeeded) => outcomes.push(succeeded),
    );
    return { ids, outcomes };
  }
  return { world, a, provide, connections, connection, ack, request };
}

test.each([true, false])("an ack with the result %s settles its own request once, and no other", (succeeded) => {
  const { world, ack, request } = connected();
  const [first, second] = [request(), request(2 * TIMEOUT_MS)];
  ack(first.ids[0], succeeded);
  ack(first.ids[0], !succeeded);
  expect(first.outcomes).toEqual([succeeded]);
  world.advance(TIMEOUT_MS);
  expect([first.outcomes, second.outcomes]).toEqual([[succeeded], []]);
});

test("a request fails at its timeout, and a late ack changes nothing", () => {
  const { world, ack, request } = connected();
  const { ids, outcomes } = request();
  world.advance(TIMEOUT_MS - 1);
  expect(outcomes).toEqual([]);
  world.advance(1);
  ack(ids[0]);
  expect(outcomes).toEqual([false]);
});

test("the connection's end fails a request at once, and later ones are not sent", () => {
  const { world, connections, connection, request } = connected();
  const { outcomes } = request();
  connections.closedByClient(connection);
  expect(outcomes).toEqual([false]);
  expect(request()).toEqual({ ids: [], outcomes: [false] });
  world.advance(TIMEOUT_MS);
  expect(outcomes).toEqual([false]);
});

test("a request that is never acked does not count as a stalled push", () => {
  const { world, a, provide, connections, connection, request } = connected();
  const { outcomes } = request(120_000);
  connections.subscribe(connection, ORDERS, "");
  provide("connection", a);
  // Calls keep the probes away, whose acks would end a stall too.
  world.scheduler.every(1_000, () => connections.heard(connection));
  world.advance(60_000);
  expect(a.node.stats.pushes).toBeGreaterThan(0);
  expect([connections.get("client"), outcomes]).toEqual([connection, []]);
});
