// A relay in front of a real node, for faults on demand and the ways in which Nacos differs.
import { createServer } from "node:http";
import { Client, credentials, Server, ServerCredentials, status } from "@grpc/grpc-js";
import { BiRequestStreamService, encodePayload, Payload, RequestService, readBody } from "@muster/protocol";
import { onTestFinished } from "vitest";

const decode = (payload) => ({
  type: payload.metadata.type,
  headers: payload.metadata.headers,
  body: readBody(payload),
});
const encode = ({ type, body }) => Payload.decode(encodePayload(type, JSON.stringify(body)));
const { request: unary } = RequestService;
const { requestBiStream: duplex } = BiRequestStreamService;

export const refusal = (type, errorCode, message = "") => ({ type, body: { resultCode: 500, errorCode, message } });

/**
 * `onRequest(message, forward)` gives each reply, `onPush(message)` each push or nothing, and `onLogin(path, form)`
 * a status and a body. A test may replace them at any time.
 */
export async function startStandIn(node, hooks = {}) {
  const upstreams = new Map();
  const streams = new Set();
  const standIn = {
    onRequest: (_, forward) => forward(),
    onPush: (message) => message,
    onLogin: () => [404, ""],
    ...hooks,
    /** All that clients have sent, as requests or on their streams. */
    received: [],
    of: (type) => standIn.received.filter((message) => message.type === type),
    connections: () => streams.size,
    push(type, body) {
      for (const stream of streams) stream.write(encode({ type, body }));
    },
  };

  /** Each client's connection has its own to the node. */
  function upstreamOf(call) {
    const peer = call.getPeer();
    const options = { "grpc.use_local_subchannel_pool": 1, "grpc.enable_http_proxy": 0 };
    if (!upstreams.has(peer))
      upstreams.set(peer, new Client(`127.0.0.1:${node.grpcPort}`, credentials.createInsecure(), options));
    return upstreams.get(peer);
  }

  function receive(payload) {
    standIn.received.push(decode(payload));
    return standIn.received.at(-1);
  }

  async function request(call, reply) {
    const upstream = upstreamOf(call);
    const forward = () =>
      new Promise((resolve, reject) => {
        const done = (error, payload) => (error ? reject(error) : resolve(decode(payload)));
        upstream.makeUnaryRequest(unary.path, unary.requestSerialize, unary.responseDeserialize, call.request, done);
      });
    try {
      reply(null, encode(await standIn.onRequest(receive(call.request), forward)));
    } catch (error) {
      reply({ code: status.UNAVAILABLE, details: error.message });
    }
  }

  function requestBiStream(stream) {
    const upstream = upstreamOf(stream);
    const onward = upstream.makeBidiStreamRequest(duplex.path, duplex.requestSerialize, duplex.responseDeserialize);
    streams.add(stream);
    stream.on("data", (payload) => {
      receive(payload);
      onward.write(payload);
    });
    stream.on("cancelled", () => {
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

  async function login(request, response) {
    const form = Object.fromEntries(new URLSearchParams(Buffer.concat(await request.toArray()).toString()));
    const [code, body] = standIn.onLogin(request.url, form);
    response.writeHead(code).end(typeof body === "string" ? body : JSON.stringify(body));
  }

  const grpc = new Server();
  grpc.addService({ ...RequestService, ...BiRequestStreamService }, { request, requestBiStream });
  const security = ServerCredentials.createInsecure();
  const grpcPort = await new Promise((resolve) => grpc.bindAsync("127.0.0.1:0", security, (_, port) => resolve(port)));
  const http = createServer(login);
  await new Promise((resolve) => http.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    grpc.forceShutdown();
    http.close();
    for (const upstream of upstreams.values()) upstream.close();
  });
  const { port } = http.address();
  return Object.assign(standIn, { port, name: `127.0.0.1:${port}`, address: `127.0.0.1:${port}:${grpcPort}` });
}
