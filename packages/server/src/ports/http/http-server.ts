import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { ApiError, type Node } from "@muster/core";
import Fastify, { type FastifyError, type FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { PUBLISH_LIMIT } from "../../features/config/http/params.ts";
import { PORT_BYTES_MAX, portIsFull, watchHttpBuffers } from "../buffers.ts";
import type { PauseGate } from "../pause-gate.ts";
import type { Tls } from "../tls.ts";
import { Form } from "./call.ts";
import { describeFailure } from "./failures.ts";
import { addGuard, type GuardOptions } from "./guard.ts";

interface Parts extends GuardOptions {
  tls: Tls | undefined;
  /** Addresses and subnets whose `X-Forwarded-For` counts. */
  trustedProxies: string[];
  node: Node;
  /** Whether the SDK port is open. */
  isServing: () => boolean;
  pauseGate: PauseGate;
  log: Logger;
}

/** SDKs put everything in the query, so a request line must fit the largest metadata, percent-encoded. */
const HEADER_BYTES_MAX = 512 * 1024;
/** Longer than the 60 s for which most proxies keep an idle connection. */
const KEEP_ALIVE_MS = 72_000;
const REQUEST_TIMEOUT_MS = 60_000;
const FORM_FIELDS_MAX = 10_000;
const [AMPERSAND, PLUS, SPACE] = Buffer.from("&+ ");
const API_PATH = /^\/(nacos|muster)\//;

/** Input is parsed by zod. Naming compilers keeps Fastify from loading its own, which costs time and memory. */
function noSchemas(): never {
  throw new Error("Routes take no JSON schemas.");
}

/** A form is parsed before its caller is known. Node's parser takes dozens of bytes for each field and each '+'. */
function readForm(body: Buffer, bytesMax: number): Form {
  if (body.length > bytesMax) throw new ApiError("limit_exceeded", `The form is over the limit of ${bytesMax} bytes.`);
  let fields = 1;
  for (let at = 0; at < body.length; at++) {
    if (body[at] === PLUS) body[at] = SPACE as number;
    else if (body[at] === AMPERSAND && ++fields > FORM_FIELDS_MAX)
      throw new ApiError("limit_exceeded", `The form is over the limit of ${FORM_FIELDS_MAX} fields.`);
  }
  return new Form(body);
}

/** The main port, with the health routes and what all other routes share. */
export function createHttpServer(parts: Parts): FastifyInstance {
  const { node, isServing, pauseGate, tls, trustedProxies, limits, log } = parts;
  const settings = {
    maxHeaderSize: HEADER_BYTES_MAX,
    requestTimeout: REQUEST_TIMEOUT_MS,
    keepAliveTimeout: KEEP_ALIVE_MS,
  };
  const app = Fastify({
    serverFactory: (handler) =>
      tls
        ? tls.keepCurrent(createTlsServer({ ...settings, ...tls.serverOptions() }, handler))
        : createServer(settings, handler),
    trustProxy: trustedProxies.length > 0 && trustedProxies,
    bodyLimit: limits.maxBodyBytes,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, querystringParser: () => ({}) },
    schemaController: { compilersFactory: { buildValidator: noSchemas, buildSerializer: noSchemas } },
  });

  const heldBytesMax = Math.max(PORT_BYTES_MAX, 2 * limits.maxBodyBytes);
  watchHttpBuffers(app.server, heldBytesMax, ({ remoteAddress: ip }) =>
    log.warn({ ip, reason: portIsFull(heldBytesMax) }, "Closing a client's connection"),
  );

  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    "application/x-www-form-urlencoded",
    { parseAs: "buffer" },
    async (_request: unknown, body: Buffer) => readForm(body, Math.max(PUBLISH_LIMIT.bodyLimit, limits.maxBodyBytes)),
  );
  // Clients send all kinds of content type with no body, so any other body is left for the route to read.
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));

  const calls = node.stats.calls.http;
  app.server.on("request", () => calls.all++);
  app.addHook("onError", (_request, _reply, error, done) => {
    calls.fail(error);
    done();
  });

  const admit = addGuard(app, parts);
  app.addHook("preHandler", async (request) => {
    const { url = "", config } = request.routeOptions;
    if (API_PATH.test(url) && !("whileNotServing" in config) && !isServing()) {
      const state = node.vitals.leaving ? "DOWN" : "STARTING";
      throw new ApiError("unavailable", `server is ${state}now, please try another node or try again later.`);
    }
    const held = pauseGate();
    if (held) await held;
    if (held && !request.socket.readable) throw new ApiError("unavailable", "The caller has left.");
    await admit(request);
  });

  app.setErrorHandler((error: FastifyError, request, reply) => {
    const { status, code, message } = describeFailure(error, request, log);
    const isOurs = (request.routeOptions.url ?? request.url).startsWith("/muster/");
    if (isOurs) reply.code(status).send({ code, message });
    else reply.code(status).type("text/plain; charset=utf-8").send(message);
  });
  app.setNotFoundHandler(({ method, url }) => {
    throw new ApiError("not_found", `No such route: ${method} ${url.split("?")[0]}`);
  });

  app.get("/healthz", (_request, reply) => {
    reply.send({ status: "alive" });
  });
  app.get("/readyz", (_request, reply) => {
    const { state, degraded } = node.vitals;
    const status = isServing() || node.vitals.leaving ? state : "starting";
    reply.code(isServing() ? 200 : 503).send({ status, degraded });
  });
  return app;
}
