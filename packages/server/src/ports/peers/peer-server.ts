import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Clock } from "@muster/core";
import { PORT_BYTES_MAX, watchHttpBuffers } from "../buffers.ts";
import type { Tls } from "../tls.ts";
import { hasSignature, readMessage, SIGNATURE_HEADER, STORE_HEADER, sign } from "./wire.ts";

/** What one member may ask of another. Members of different releases meet, so a path keeps its meaning for good. */
export interface PeerQuestion {
  path: string;
  /** If it throws, its message goes back to the caller, whose log shows it. */
  answer(body: Buffer): Uint8Array | Promise<Uint8Array>;
}

/** Longer than peers keep an idle connection, so that it is they who close it. */
const KEEP_ALIVE_MS = 60_000;
const REQUEST_TIMEOUT_MS = 30_000;

export function createPeerServer(
  questions: PeerQuestion[],
  secret: string | undefined,
  storeId: () => string | undefined,
  tls: Tls | undefined,
  clock: Clock,
): Server {
  const byPath = new Map(questions.map((question) => [question.path, question]));

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = (status: number, reason: string) => {
      response.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(reason);
    };
    const path = request.url ?? "";
    const question = request.method === "POST" ? byPath.get(path) : undefined;
    if (!question) return refuse(404, "This is a Muster node's peer port, and it has no such route.");
    // Under a rebound host name, a page could set the signature header of a cluster that has no secret.
    if (request.headers.origin !== undefined) return refuse(403, "A web page may not call the peer port.");
    try {
      const body = await readMessage(request);
      const signature = sign(secret, path, body);
      if (!hasSignature(request, signature)) return refuse(403, "The two nodes' cluster secrets differ.");
      const [ours, theirs] = [storeId(), request.headers[STORE_HEADER]];
      if (ours && theirs && ours !== theirs)
        return refuse(409, `The two nodes use different databases (stores ${ours} and ${theirs}). Give them one --db.`);
      const answer = await question.answer(body);
      response.writeHead(200, { [SIGNATURE_HEADER]: sign(secret, signature, answer), "content-length": answer.length });
      response.end(answer);
    } catch (error) {
      refuse(400, (error as Error).message);
    }
  }

  const settings = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: REQUEST_TIMEOUT_MS, noDelay: true };
  const server = tls
    ? tls.keepCurrent(createTlsServer({ ...settings, ...tls.serverOptions() }, serve))
    : createServer(settings, serve);
  // The signature covers the body, so a stranger's is read before it can be refused.
  watchHttpBuffers(server, clock, PORT_BYTES_MAX);
  return server;
}
