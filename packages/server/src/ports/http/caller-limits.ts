import type { Server } from "node:http";
import type { Socket } from "node:net";
import { ApiError, type Clock } from "@muster/core";
import { keepRecent } from "../../lib/recent.ts";
import type { Limits } from "../../options.ts";
import { onSocket } from "../buffers.ts";
import { CONNECTIONS_REFUSED_MAX, Rate, tooManyCalls, tooManyConnections } from "../limits.ts";
import type { HttpCall } from "./call.ts";

const RATES_MAX = 50_000;
/** Node starts all the requests that a client has sent ahead, and would hold every answer. */
const PIPELINED_MAX = 8;

/** Counts HTTP connections and calls, and gives the step that finds a request to be over a limit. */
export function limitCallers(server: Server, limits: Limits, clock: Clock) {
  const rates = keepRecent<Rate>(RATES_MAX);
  const surplus = new WeakSet<Socket>();
  const unanswered = new WeakMap<Socket, number>();
  let connections = 0;

  server.maxConnections = limits.maxConnections + CONNECTIONS_REFUSED_MAX;
  onSocket(server, (socket) => {
    if (++connections > limits.maxConnections) surplus.add(socket);
    socket.once("close", () => connections--);
  });

  function rateOf(ip: string): Rate {
    let rate = rates.get(ip);
    if (!rate) {
      rate = new Rate(limits);
      rates.set(ip, rate);
    }
    return rate;
  }

  return function excessOf({ request: { socket }, reply, ip }: HttpCall): ApiError | undefined {
    if (surplus.has(socket)) return tooManyConnections(limits);
    if (rateOf(ip).take(clock.nowMs()) === undefined) return tooManyCalls(limits);
    const ahead = unanswered.get(socket) ?? 0;
    if (ahead >= PIPELINED_MAX)
      return new ApiError("overloaded", `A connection may have at most ${PIPELINED_MAX} requests unanswered.`);
    unanswered.set(socket, ahead + 1);
    reply.raw.once("finish", () => unanswered.set(socket, (unanswered.get(socket) ?? 1) - 1));
    return undefined;
  };
}
