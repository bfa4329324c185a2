// The way of one unary call: its rate, its connection, its caller's permission, its body, and then its handler.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { ServerUnaryCall } from "@grpc/grpc-js";
import { ApiError, type Node } from "@muster/core";
import { ERROR_CODES, type Payload, readBody } from "@muster/protocol";
import type { Logger } from "pino";
import type { Access } from "../../access/access.ts";
import { type Auth, bearerToken } from "../../access/auth.ts";
import { REQUEST_NEEDS } from "../../access/needs.ts";
import { type Limits, tooManyConnections } from "../limits.ts";
import type { PauseGate } from "../pause-gate.ts";
import { CallRefused, failureOf, type Handler, type Handlers, success } from "./responses.ts";
import type { Session } from "./session.ts";

export interface CallParts {
  node: Node;
  handlers: Handlers;
  auth: Auth;
  limits: Limits;
  pauseGate: PauseGate;
  log: Logger;
}

/** The C# SDK does not wait for its set-up to arrive, and never recovers from a 301. */
const SETUP_WAIT_MS = 1_000;
/** An application's own registrations, which would drown the audit. */
const ROUTINE = /^(Batch)?InstanceRequest$/;

const REFUSED_BODY_BYTES_MAX = 16 * 1024;

const unregistered = () =>
  new CallRefused(
    ERROR_CODES.unregistered,
    "Connection is unregistered: it has no stream with a ConnectionSetupRequest.",
  );

function untilSetup(session: Session): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      session.awaitingSetup.delete(wake);
      resolve();
    };
    const timer = setTimeout(wake, SETUP_WAIT_MS);
    session.awaitingSetup.add(wake);
  });
}

/** Gives the function that answers a call. Every outcome, a failure too, is a payload. */
export function createCalls({ node, handlers, auth, limits, pauseGate, log }: CallParts) {
  let reading: Promise<void> | undefined;
  /** Calls that arrive together are served together, while the code is in the CPU's cache. That saves a quarter. */
  function afterReads(): Promise<void> {
    reading ??= nextTurn().then(() => {
      reading = undefined;
    });
    return reading;
  }

  const healthCheck: Handler = { response: "HealthCheckResponse", handle: () => "" };
  const table = new Map(Object.entries({ ...handlers, HealthCheckRequest: healthCheck }));

  function bodyOf(type: string, payload: Payload): Record<string, unknown> {
    try {
      return readBody(payload, limits.maxNesting);
    } catch (error) {
      const hint = error instanceof RangeError && /nested/.test(error.message) ? " See --max-nesting." : "";
      throw new CallRefused(ERROR_CODES.badRequest, `Invalid ${type}. ${(error as Error).message}${hint}`);
    }
  }

  function refusedBody(payload: Payload, wasAdmitted: boolean): Record<string, unknown> | undefined {
    if (!wasAdmitted && (payload.body?.value.length ?? 0) > REFUSED_BODY_BYTES_MAX) return undefined;
    try {
      return readBody(payload, limits.maxNesting);
    } catch {
      return undefined;
    }
  }

  /** `send` is called as soon as the payload exists, so that it is counted before the next call's is built. */
  return async function answer(
    call: ServerUnaryCall<Payload, Buffer>,
    session: Session | undefined,
    send: (payload: Buffer) => void,
  ): Promise<void> {
    const { type = "", headers = {} } = call.request.metadata ?? {};
    const handler = table.get(type);
    const need = REQUEST_NEEDS.get(type);
    node.stats.calls.grpc.all++;
    let user = "";
    let access: Access | undefined;
    const record = () => ({ user, ip: session?.remoteIp ?? "", call: type, subjects: access?.named ?? [] });
    try {
      if (!session) throw unregistered();
      if (session.isSurplus) throw new CallRefused(ERROR_CODES.unavailable, tooManyConnections(limits).message);
      if (session.connection) node.connections.heard(session.connection);
      const turn = session.pacing.admit(type);
      if (type === "ServerCheckRequest")
        return send(success("ServerCheckResponse", { connectionId: session.id, supportAbilityNegotiation: true }));
      if (!handler)
        throw new CallRefused(
          ERROR_CODES.noHandler,
          `No handler for request type ${JSON.stringify(type.slice(0, 128))}.`,
        );
      if (turn) await turn;
      await afterReads();
      if (!session.connection && !session.closing) await untilSetup(session);
      const held = pauseGate();
      if (held) await held;
      if (!session.connection || (held && call.cancelled)) throw unregistered();

      const { username, password } = headers;
      const credentials = () => ({
        token: bearerToken(headers.Authorization) ?? headers.accessToken,
        username,
        password,
        ip: session.remoteIp,
      });
      const admit = () => {
        if (session.closing) throw unregistered();
        return auth.admit(need, credentials, ({ name }) => {
          user = name;
          if (name) session.users.add(name);
        });
      };
      // The first check of a token takes longer than the next, and must not let a later call overtake.
      const admitted = auth.enabled && need !== "nothing" ? session.inOrder(admit) : admit();
      access = await admitted;
      const { connection } = session;
      if (!connection) throw unregistered();
      const fields = await handler.handle({ body: bodyOf(type, call.request), headers, session, connection, access });
      if (need === "write" && !ROUTINE.test(type)) auth.audit.changed(record());
      // Many reads may be under way when their client is cut off for not taking the answers.
      if (need === "read" && session.closing) throw unregistered();
      send(success(handler.response, fields));
    } catch (error) {
      if (error instanceof ApiError && error.code === "forbidden") auth.audit.refused(record(), error.message);
      node.stats.calls.grpc.fail(error);
      auth.conceal(error);
      if (session && (error instanceof ApiError || error instanceof CallRefused))
        handler?.refused?.(record(), error.message, () => refusedBody(call.request, access !== undefined));
      send(failureOf(error, handler, log));
    }
  };
}
