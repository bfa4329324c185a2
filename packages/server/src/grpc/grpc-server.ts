import { createServer, type Socket } from "node:net";
import { Server, ServerCredentials, type ServerUnaryCall, type sendUnaryData } from "@grpc/grpc-js";
import type { Node } from "@muster/core";
import {
  Ack,
  BiRequestStreamService,
  ConnectionSetupRequest,
  ERROR_CODES,
  encodePayload,
  type Payload,
  RequestService,
  readBody,
} from "@muster/protocol";
import type { Logger } from "pino";
import type { PauseGate } from "../pause-gate.ts";
import { dispatch, failure, type Handlers, success } from "./dispatch.ts";
import { Session, type Stream } from "./session.ts";

export type GrpcServer = ReturnType<typeof createGrpcServer>;

interface Parts {
  node: Node;
  handlers: Handlers;
  /** What the SetupAckRequest offers. */
  abilities: Record<string, boolean>;
  pauseGate: PauseGate;
  log: Logger;
}

/** JSON's escapes can triple a config's 10 MiB. */
const MESSAGE_BYTES_MAX = 32 * 1024 * 1024;
/** The C# SDK does not wait for its set-up to arrive, and never recovers from a 301. */
const SETUP_WAIT_MS = 1_000;
const SETUP_TIMEOUT_MS = 30_000;

const alreadyEncoded = (payload: Buffer) => payload;
const refusal = (errorCode: number, message: string) => failure("ErrorResponse", errorCode, message);

/** Nacos's gRPC port. It owns the sockets, since grpc-js can neither tell when one closes nor close one. */
export function createGrpcServer({ node, handlers, abilities, pauseGate, log }: Parts) {
  const { connections } = node;
  /** By `ip:port`, as grpc-js names a call's peer. */
  const sessions = new Map<string, Session>();
  const healthCheck = { response: "HealthCheckResponse", handle: () => "" };
  const table = new Map(Object.entries({ ...handlers, HealthCheckRequest: healthCheck }));
  const setupAck = encodePayload(
    "SetupAckRequest",
    JSON.stringify({ headers: {}, module: "internal", abilityTable: abilities }),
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

  async function answer(call: ServerUnaryCall<Payload, Buffer>): Promise<Buffer> {
    const session = sessions.get(call.getPeer());
    const { type = "", headers = {} } = call.request.metadata ?? {};
    if (session && type === "ServerCheckRequest") {
      return success("ServerCheckResponse", { connectionId: session.id, supportAbilityNegotiation: true });
    }
    const handler = table.get(type);
    if (!handler)
      return refusal(ERROR_CODES.noHandler, `No handler for request type ${JSON.stringify(type.slice(0, 128))}.`);
    if (session && !session.connection && !session.closing) await untilSetup(session);
    const held = pauseGate();
    if (held) await held;
    const connection = session?.connection;
    if (!session || !connection || (held && call.cancelled)) {
      return refusal(
        ERROR_CODES.unregistered,
        "Connection is unregistered: it has no stream with a ConnectionSetupRequest.",
      );
    }
    connections.heard(connection);
    let body: Record<string, unknown>;
    try {
      body = readBody(call.request);
    } catch (error) {
      return refusal(ERROR_CODES.badRequest, `Invalid ${type}. ${(error as Error).message}`);
    }
    return dispatch(handler, { body, headers, session, connection }, log);
  }

  function setUp(session: Session, stream: Stream, payload: Payload): void {
    const { clientVersion, labels, abilityTable } = ConnectionSetupRequest.parse(readBody(payload));
    session.streams.add(stream);
    if (!session.connection) {
      session.client = { ip: payload.metadata?.clientIp || session.remoteIp, version: clientVersion, labels };
      session.connection = connections.open(session.id, session);
    }
    // The C# SDK stops reading its stream for good if it gets one unasked.
    if (abilityTable != null) stream.write(setupAck);
    for (const wake of session.awaitingSetup) wake();
  }

  function serveStream(stream: Stream): void {
    const session = sessions.get(stream.getPeer());
    // The stream's end alone does not end the client: only its socket's does.
    const forget = () => session?.streams.delete(stream);
    stream.on("cancelled", forget).on("error", forget);
    stream.on("end", () => {
      forget();
      stream.end();
    });
    stream.on("data", (payload: Payload) => {
      if (!session || session.closing) return;
      try {
        if (payload.metadata?.type === "ConnectionSetupRequest") {
          setUp(session, stream, payload);
        } else if (session.connection) {
          const { requestId, resultCode } = Ack.parse(readBody(payload));
          connections.acked(session.connection, requestId, resultCode === 200);
          session.acked(requestId, resultCode === 200);
        }
      } catch (error) {
        log.debug({ connection: session.id, reason: (error as Error).message }, "Ignoring a stream message");
      }
    });
  }

  const grpc = new Server({ "grpc.enable_channelz": 0, "grpc.max_receive_message_length": MESSAGE_BYTES_MAX });
  grpc.addService(
    {
      request: { ...RequestService.request, responseSerialize: alreadyEncoded },
      requestBiStream: { ...BiRequestStreamService.requestBiStream, responseSerialize: alreadyEncoded },
    },
    {
      request(call: ServerUnaryCall<Payload, Buffer>, reply: sendUnaryData<Buffer>) {
        answer(call).then((payload) => reply(null, payload), reply);
      },
      requestBiStream: serveStream,
    },
  );
  const injector = grpc.createConnectionInjector(ServerCredentials.createInsecure());

  function accept(socket: Socket): void {
    const peer = `${socket.remoteAddress}:${socket.remotePort}`;
    // One ip and port can reach two of this host's addresses at once, and their calls could not be told apart.
    if (sessions.has(peer)) {
      socket.destroy();
      return;
    }
    const session = new Session(socket);
    sessions.set(peer, session);
    const setupTimer = setTimeout(() => session.connection || socket.destroy(), SETUP_TIMEOUT_MS).unref();
    socket.once("close", () => {
      clearTimeout(setupTimer);
      sessions.delete(peer);
      if (session.connection) connections.closedByClient(session.connection);
      session.ended();
    });
    injector.injectConnection(socket);
  }

  const listener = createServer({ noDelay: true }, accept);

  return {
    listener,
    sessions: (): Session[] => [...sessions.values()],

    close(): void {
      listener.close();
      for (const { socket } of sessions.values()) socket.destroy();
      grpc.forceShutdown();
    },
  };
}
