import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { ApiError } from "@muster/core";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { onSocket } from "../buffers.ts";
import { CONNECTIONS_REFUSED_MAX, type Limits, Rate, tooManyCalls, tooManyConnections } from "../limits.ts";
import { addressOf } from "./call.ts";

const RATES_MAX = 50_000;
/** Node starts all the requests that a client has sent ahead, and would hold every answer. */
const PIPELINED_MAX = 8;

/** Counts HTTP connections and calls, and gives the step that finds a request to be over a limit. */
export function limitCallers(app: FastifyInstance, limits: Limits) {
  const rates = new Map<string, Rate>();
  const surplus = new WeakSet<Socket>();
  const unanswered = new WeakMap<Socket, number>();
  let connections = 0;

  app.server.maxConnections = limits.maxConnections + CONNECTIONS_REFUSED_MAX;
  onSocket(app.server, (socket) => {
    if (++connections > limits.maxConnections) surplus.add(socket);
    socket.once("close", () => connections--);
  });

  function rateOf(ip: string): Rate {
    let rate = rates.get(ip);
    if (rate) return rate;
    // The oldest go once they are idle, so the table follows the number of busy clients.
    for (const [oldest, held] of rates) {
      if (!held.isIdle && rates.size < RATES_MAX) break;
      rates.delete(oldest);
    }
    rate = new Rate(limits);
    rates.set(ip, rate);
    return rate;
  }

  return function refusalOf(request: FastifyRequest, response: ServerResponse): ApiError | undefined {
    const { socket } = request;
    if (surplus.has(socket)) return tooManyConnections(limits);
    if (rateOf(addressOf(request)).take() === undefined) return tooManyCalls(limits);
    const ahead = unanswered.get(socket) ?? 0;
    if (ahead >= PIPELINED_MAX)
      return new ApiError("overloaded", `A connection may have at most ${PIPELINED_MAX} requests unanswered.`);
    unanswered.set(socket, ahead + 1);
    response.once("finish", () => unanswered.set(socket, (unanswered.get(socket) ?? 1) - 1));
    return undefined;
  };
}
