// A relay in front of a real node, for faults on demand and the ways in which Nacos differs.

import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import {
  Client,
  credentials,
  Server,
  ServerCredentials,
  type ServerDuplexStream,
  type ServerUnaryCall,
  type sendUnaryData,
  status,
} from "@grpc/grpc-js";
import { BiRequestStreamService, encodePayload, Payload, RequestService, readBody } from "@muster/protocol";
import { onTestFinished } from "vitest";
import { present } from "../harness/present.ts";

interface Message {
  type: string;
  headers?: Record<string, string>;
  body: object;
}

/** A test may replace these at any time. */
interface Hooks {
  /** Gives the reply. */
  onRequest(message: Message, forward: () => Promise<Message>): Message | Promise<Message>;
  /** Gives the push to pass on, or nothing. */
  onPush(message: Message): Message | undefined;
  onLogin(path: string | undefined, form: Record<string, string>): [status: number, body: string | object];
}

type Stream = ServerDuplexStream<Payload, Payload>;

function decode(payload: Payload): Message {
  const { type, headers } = present(payload.metadata);
  return { type, headers, body: readBody(payload) };
}
const encode = ({ type, body }: Message) => Payload.decode(encodePayload(type, JSON.stringify(body)));
const DEFAULT_HOOKS: Hooks = {
  onRequest: (_, forward) => forward(),
  onPush: (message) => message,
  onLogin: () => [404, ""],
};
const { request: unary } = RequestService;
const { requestBiStream: duplex } = BiRequestStreamService;

export const refusal = (type: string, errorCode: number, message = "") => ({
  type,
  body: { resultCode: 500, errorCode, message },
});

export async function startStandIn(node: { grpcPort: number }, hooks: Partial<Hooks> = {}) {
  const upstreams = new Map<string, Client>();
  const streams = new Set<Stream>();
  const received: Message[] = [];
  const standIn = {
    ...DEFAULT_HOOKS,
    ...hooks,
    /** All that clients have sent, as requests or on their streams. */
    received,
    of: (type: string) => received.filter((message) => message.type === type),
    connections: () => streams.size,
    push(type: string, body: object) {
      for (const stream of streams) stream.write(encode({ type, body }));
    },
  };

  /** Each client's connection has its own to the node. */
  function upstreamOf(call: { getPeer(): string }): Client {
    const peer = call.getPeer();
    const options = { "grpc.use_local_subchannel_pool": 1, "grpc.enable_http_proxy": 0 };
    if (!upstreams.has(peer))
      upstreams.set(peer, new Client(`127.0.0.1:${node.grpcPort}`, credentials.createInsecure(), options));
    return present(upstreams.get(peer));
  }

  function receive(payload: Payload): Message {
    const message = decode(payload);
    received.push(message);
    return message;
  }

  async function request(call: ServerUnaryCall<Payload, Payload>, reply: sendUnaryData<Payload>) {
    const upstream = upstreamOf(call);
    const forward = () =>
      new Promise<Message>((resolve, reject) => {
        const done = (error: Error | null, payload?: Payload) => (payload ? resolve(decode(payload)) : reject(error));
        upstream.makeUnaryRequest(unary.path, unary.requestSerialize, unary.responseDeserialize, call.request, done);
      });
    try {
      reply(null, encode(await standIn.onRequest(receive(call.request), forward)));
    } catch (error) {
      reply({ code: status.UNAVAILABLE, details: (error as Error).message });
    }
  }

  function requestBiStream(stream: Stream) {
    const upstream = upstreamOf(stream);
    const onward = upstream.makeBidiStreamRequest(duplex.path, duplex.requestSerialize, duplex.responseDeserialize);
    streams.add(stream);
    stream.on("data", (payload) => {
      receive(payload);
      onward.write(payload);
    });
    stream.on("close", () => {
      streams.delete(stream);
      onward.cancel();
      upstream.close();
    });
    onward.on("data", (payload) => {
      const message = standIn.onPush(decode(payload));
      if (message) stream.write(encode(message));
    });
    onward.on("error", (error) => stream.emit("error", error));
  }

  async function login(request: IncomingMessage, response: ServerResponse) {
    const form = Object.fromEntries(new URLSearchParams(Buffer.concat(await request.toArray()).toString()));
    const [code, body] = standIn.onLogin(request.url, form);
    response.writeHead(code).end(typeof body === "string" ? body : JSON.stringify(body));
  }

  const grpc = new Server();
  grpc.addService({ ...RequestService, ...BiRequestStreamService }, { request, requestBiStream });
  const security = ServerCredentials.createInsecure();
  const grpcPort = await new Promise((resolve) => grpc.bindAsync("127.0.0.1:0", security, (_, port) => resolve(port)));
  const http = createServer(login);
  await new Promise<void>((resolve) => http.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    grpc.forceShutdown();
    http.close();
    for (const upstream of upstreams.values()) upstream.close();
  });
  const { port } = http.address() as AddressInfo;
  return Object.assign(standIn, { port, name: `127.0.0.1:${port}`, address: `127.0.0.1:${port}:${grpcPort}` });
}
