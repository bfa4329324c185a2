import type { Membership } from "../cluster/membership.ts";
import { ApiError } from "../errors.ts";
import { FORWARDS_IN_FLIGHT_MAX } from "../limits.ts";
import { hostAndPort } from "../model/instance.ts";
import type { Client } from "../model/owner.ts";
import { readChanges } from "../model/sync-data.ts";
import type { HeartbeatCall, HeartbeatResult, Heartbeats } from "../naming/heartbeats.ts";
import type { Context } from "../state/context.ts";
import type { Exchange } from "./exchange.ts";
import type { ResponseBody } from "./messages.ts";
import type { Replica } from "./replica.ts";

interface Parts {
  membership: Membership;
  exchange: Exchange;
  replica: Replica;
  heartbeats: Heartbeats;
}

/** Brings a heartbeat client's calls to the member that its hash picks. A forwarded call is never forwarded again. */
export function createForwarding({ bus, self }: Context, { membership, exchange, replica, heartbeats }: Parts) {
  const inFlight = new Map<string, number>();
  /** While a forwarded call is handled, the records that it changes. */
  let touched: Set<string> | undefined;

  const touch = ({ client }: { client: Client }) => touched?.add(client.id);
  bus.on("ClientChanged", touch);
  bus.on("ClientDisconnect", touch);
  bus.on("PeerRemoved", ({ member }) => inFlight.delete(member));

  function handleHere(call: HeartbeatCall, via?: string): HeartbeatResult | ApiError {
    try {
      return heartbeats.handle(call, via);
    } catch (error) {
      if (error instanceof ApiError) return error;
      throw error;
    }
  }

  return {
    call(call: HeartbeatCall, done: (outcome: HeartbeatResult | ApiError) => void): void {
      const peer = membership.peers.get(membership.responsibleFor(hostAndPort(call.instance)));
      const waiting = (peer && inFlight.get(peer.id)) ?? 0;
      if (!peer || waiting >= FORWARDS_IN_FLIGHT_MAX) {
        done(handleHere(call));
        return;
      }
      inFlight.set(peer.id, waiting + 1);
      exchange.ask(peer, { kind: "forward", call }, (answer) => {
        if (inFlight.has(peer.id)) inFlight.set(peer.id, (inFlight.get(peer.id) as number) - 1);
        if (typeof answer === "string") return done(handleHere(call));
        const { owner, sender, body } = answer;
        if (body.kind === "error") return done(new ApiError(body.code, body.message));
        if (body.kind !== "forward") return done(handleHere(call));
        // Apply the changes now, without waiting for the owner's lane, so that a query to this node sees every write
        // that this node has acknowledged.
        replica.applyChanges(owner, body, sender.revision);
        done(body.result);
      });
    },

    answer(call: HeartbeatCall, via: string): ResponseBody {
      const ids = new Set<string>();
      touched = ids;
      try {
        const result = handleHere(call, via);
        if (result instanceof ApiError) return { kind: "error", code: result.code, message: result.message };
        return { kind: "forward", result, ...readChanges(self, ids) };
      } finally {
        touched = undefined;
      }
    },
  };
}
