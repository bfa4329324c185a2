// Clients that do what the harness's well-behaved ones never would.
import { type OutgoingHttpHeaders, request } from "node:http";
import { connect } from "node:http2";
import { encodePayload } from "@muster/protocol";
import { expect, onTestFinished } from "vitest";
import type { ClusterNode } from "../harness/cluster.ts";
import { eventually } from "../harness/wait.ts";

export const MIB = 1024 * 1024;
export const FORM = { "content-type": "application/x-www-form-urlencoded" };

interface Options {
  method?: string;
  headers?: OutgoingHttpHeaders;
  /** Another loopback address to call from. */
  localAddress?: string;
}

/** Starts a request on a connection of its own. Unlike `fetch`, it sends any header, and leaves the body to the test. */
export function begin(port: number, path: string, options: Options = {}) {
  const call = request({ host: "127.0.0.1", port, path, agent: false, ...options });
  onTestFinished(() => void call.destroy());
  const reply = new Promise<{ status: number; text: string }>((resolve) => {
    call.on("error", ({ message }) => resolve({ status: 0, text: message }));
    call.on("response", async (response) => {
      resolve({ status: response.statusCode ?? 0, text: (await response.toArray()).join("") });
    });
  });
  return { call, reply };
}

export function send(port: number, path: string, options: Options = {}, body?: string | Uint8Array) {
  const { call, reply } = begin(port, path, options);
  call.end(body);
  return reply;
}

export function frame(type: string, body: object, headers = {}): Buffer {
  const payload = encodePayload(type, JSON.stringify(body), headers);
  const head = Buffer.alloc(5);
  head.writeUInt32BE(payload.length, 1);
  return Buffer.concat([head, payload]);
}

/** A gRPC connection that has been set up, and reads nothing that the test does not. */
export async function rawGrpc({ grpcPort }: ClusterNode) {
  const session = connect(`http://127.0.0.1:${grpcPort}`, { maxSessionMemory: 2_000 }).on("error", () => {});
  onTestFinished(() => void session.destroy());
  const open = (path = "/Request/request") =>
    session
      .request({ ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers" })
      .on("error", () => {});
  const stream = open("/BiRequestStream/requestBiStream");
  stream.write(frame("ConnectionSetupRequest", { abilityTable: {} }));
  await new Promise((resolve) => stream.once("data", resolve));
  const { socket } = session;
  const id = `_127.0.0.1_${socket.localPort}"`;
  return { open, stream, id, isOpen: () => !session.closed && !session.destroyed };
}

/** Waits until the node has logged why it cuts this client off, and the connection has ended. */
export function expectCutOff(node: ClusterNode, client: { id: string; isOpen(): boolean }, reason: string) {
  const check = () => {
    const lines = node.logs().split("\n");
    expect(lines.filter((line) => line.includes(client.id)).join()).toContain(reason);
    expect(client.isOpen()).toBe(false);
  };
  return eventually(check, { timeoutMs: 30_000 });
}
