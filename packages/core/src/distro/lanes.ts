import type { Membership, Peer } from "../cluster/membership.ts";
import { DelayTaskEngine } from "../lib/delay-task-engine.ts";
import {
  BATCH_BYTES,
  LANE_BACKLOG_MAX,
  LANE_REST_MAX_MS,
  LANE_REST_MS,
  LANE_REST_PER_CLIENT_MS,
  LANE_RETRY_MAX_MS,
  LANE_RETRY_MS,
  VERIFY_INTERVAL_MS,
} from "../limits.ts";
import type { Client } from "../model/owner.ts";
import { readChanges, textBytes } from "../model/sync-data.ts";
import type { Context } from "../state/context.ts";
import type { Exchange } from "./exchange.ts";

export type Lanes = ReturnType<typeof createLanes>;

/** A client that one peer has yet to hear of. It becomes a CHANGE or a DELETE by what the record is when it runs. */
type DistroDelayTask = Client["id"];

interface Backlog {
  peer: Peer;
  tasks: Set<DistroDelayTask>;
  verify: boolean;
}

/** Sends this node's changes: per peer one lane, with one batch in flight, so a slow peer delays no other. */
export function createLanes(context: Context, membership: Membership, exchange: Exchange) {
  const { clock, log, bus, self, stats } = context;
  /** Per peer, the `base` of its next batch. */
  const bases = new WeakMap<Peer, number>();
  let verifyDueMs = clock.nowMs() + VERIFY_INTERVAL_MS;

  const engine = new DelayTaskEngine<string, Backlog>(clock, log, {
    merge,
    run: (_member, backlog, done) => send(backlog, done),
    restMs: (_costMs, clients) => Math.min(LANE_REST_MAX_MS, Math.max(LANE_REST_MS, clients * LANE_REST_PER_CLIENT_MS)),
    retryMs: { first: LANE_RETRY_MS, max: LANE_RETRY_MAX_MS },
  });

  function merge(earlier: Backlog, later: Backlog): Backlog {
    for (const task of later.tasks) earlier.tasks.add(task);
    earlier.verify ||= later.verify;
    if (earlier.tasks.size > LANE_BACKLOG_MAX) {
      // Drop the backlog. The peer sees the gap in the lane, and pulls what differs.
      earlier.tasks.clear();
      stats.laneOverflows++;
      bases.set(earlier.peer, self.progress.revision);
    }
    return earlier;
  }

  /** Leaves one batch's worth of tasks in the backlog, and returns the others. */
  function cut({ tasks }: Backlog): Set<DistroDelayTask> {
    const rest = new Set<DistroDelayTask>();
    let bytes = 0;
    // Tombstones go last, so that none arrives before the registration that it was written for.
    for (const tombstones of [false, true]) {
      for (const id of tasks) {
        const client = self.clients.get(id);
        if ((client?.kind === "tombstone") !== tombstones) continue;
        if (bytes >= BATCH_BYTES) rest.add(id);
        bytes += client?.bytes ?? textBytes(id);
      }
    }
    for (const id of rest) tasks.delete(id);
    return rest;
  }

  function send(backlog: Backlog, done: (succeeded: boolean, clients: number) => void): void {
    const { peer, verify } = backlog;
    const rest = cut(backlog);
    const complete = rest.size === 0;
    if (!complete) engine.add(peer.id, { peer, tasks: rest, verify });
    const { revision } = self.progress;
    const digests = complete && verify ? self.digests.slice() : undefined;
    const changes = readChanges(self, backlog.tasks);
    exchange.ask(peer, { kind: "batch", ...changes, base: bases.get(peer) ?? 0, complete, digests }, (answer) => {
      const applied = typeof answer !== "string" && answer.body.kind === "batch";
      if (applied) bases.set(peer, Math.max(bases.get(peer) ?? 0, revision));
      stats[applied ? "batches" : "batchFailures"]++;
      // A size of 0 gives the shortest rest, so that the clients that did not fit in this batch follow at once.
      done(applied, complete ? backlog.tasks.size : 0);
    });
  }

  function queue(tasks: DistroDelayTask[], verify: boolean): void {
    for (const peer of membership.peers.values()) {
      // A new peer's lane starts at this change. The peer sees the gap before it, and pulls the earlier records.
      if (!bases.has(peer)) bases.set(peer, self.progress.revision - tasks.length);
      engine.add(peer.id, { peer, tasks: new Set(tasks), verify });
    }
  }

  function changed({ client }: { client: Client }): void {
    if (client.owner === self) queue([client.id], false);
  }

  bus.on("ClientChanged", changed);
  bus.on("ClientDisconnect", changed);
  bus.on("PeerReturned", ({ member }) => engine.retryNow(member));
  bus.on("PeerRemoved", ({ member }) => engine.remove(member));

  return {
    /** How many clients' changes wait for a peer, besides the batch in flight. */
    backlogOf: (member: string): number => engine.waiting(member)?.tasks.size ?? 0,

    /** Whether every peer that answers has all of this node's changes. */
    isFlushed: (): boolean =>
      [...membership.peers.values()].every((peer) => peer.failures > 0 || !engine.isBusy(peer.id)),

    tick(): void {
      if (clock.nowMs() < verifyDueMs) return;
      verifyDueMs = clock.nowMs() + VERIFY_INTERVAL_MS;
      queue([], true);
    },
  };
}
