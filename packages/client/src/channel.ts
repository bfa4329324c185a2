// gRPC calls on one socket. A server ties a client's state to its TCP connection, so this never reopens one, and
// closing it ends the socket in any state. grpc-js can do neither: a dial that hangs would keep the process alive.

import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from "node:http2";
import { isIP, type Socket, connect as tcpConnect } from "node:net";
import { type ConnectionOptions, connect as tlsConnect } from "node:tls";
import { joinHostPort } from "@muster/protocol/address";
import { REPLY_BYTES_MAX } from "./limits.ts";
import type { Server } from "./settings.ts";

/** A flag for compression, which this client does not offer, and the message's length. */
const PREFIX_BYTES = 5;
const WINDOW_BYTES = 1024 * 1024;
const SESSION_MEMORY_MB = 1024;

export interface Call {
  write(message: Buffer): void;
  end(): void;
}

export class Channel {
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;

  /** `onTrouble` may be called more than once. */
  constructor({ host, grpcPort: port }: Server, tls: ConnectionOptions | undefined, onTrouble: (why: string) => void) {
    const servername = isIP(host) ? "" : host;
    const socket = tls ? tlsConnect({ host, port, servername, ...tls, ALPNProtocols: ["h2"] }) : tcpConnect(port, host);
    this.#socket = socket.setNoDelay();
    const authority = `${tls ? "https" : "http"}://${joinHostPort(host, port)}`;
    const session = connect(authority, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: SESSION_MEMORY_MB,
    });
    this.#session = session;
    socket.on("error", (error) => onTrouble(describe(error)));
    session.on("error", (error) => onTrouble(describe(error)));
    session.on("connect", () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    session.on("goaway", () => onTrouble("it is closing the connection"));
    session.on("close", () => onTrouble("the connection was closed"));
  }

  get localIp(): string {
    return this.#socket.localAddress ?? "";
  }

  /** `onEnd` is called once, and with no reason if the call's status is OK. Throws if the channel is closed. */
  open(path: string, onMessage: (message: Buffer) => void, onEnd: (why: string | undefined) => void): Call {
    const headers = { ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers" };
    const stream = this.#session.request(headers);
    let why: string | undefined = "the connection was closed";
    function readStatus({ "grpc-status": status, "grpc-message": message = "" }: IncomingHttpHeaders): void {
      if (status === undefined) return;
      const details = String(message).replaceAll("%20", " ").replace(/\.$/, "");
      why = status === "0" ? undefined : `gRPC status ${status}${details && `, ${details}`}`;
    }
    stream.on("response", readStatus).on("trailers", readStatus);
    stream.on("error", (error) => (why = describe(error)));
    // The server has ended its half, and the stream would stay open until this side did too.
    stream.on("end", () => stream.end());
    stream.on("close", () => onEnd(why));
    readMessages(stream, onMessage);
    return {
      write(message) {
        const prefix = Buffer.alloc(PREFIX_BYTES);
        prefix.writeUInt32BE(message.length, 1);
        if (stream.writable) stream.write(Buffer.concat([prefix, message]));
      },
      end: () => void stream.end(),
    };
  }

  close(): void {
    this.#session.destroy();
    this.#socket.destroy();
  }
}

/** The error of a name with several addresses has only a code. */
export function describe(error: NodeJS.ErrnoException): string {
  return error.cause instanceof Error ? describe(error.cause) : error.message.trim() || (error.code ?? error.name);
}

function readMessages(stream: ClientHttp2Stream, onMessage: (message: Buffer) => void): void {
  let chunks: Buffer[] = [];
  let held = 0;
  let needed = PREFIX_BYTES;
  stream.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    held += chunk.length;
    if (held < needed) return;
    let bytes = Buffer.concat(chunks);
    for (;;) {
      needed = PREFIX_BYTES + (bytes.length < PREFIX_BYTES ? 0 : bytes.readUInt32BE(1));
      if (needed > REPLY_BYTES_MAX) return void stream.destroy(new Error("its reply is too long, or is not gRPC"));
      if (bytes.length < needed) break;
      onMessage(bytes.subarray(PREFIX_BYTES, needed));
      bytes = bytes.subarray(needed);
    }
    chunks = [bytes];
    held = bytes.length;
  });
}
