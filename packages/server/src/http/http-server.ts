import { ApiError, type Node } from "@muster/core";
import Fastify, { type FastifyError, type FastifyInstance } from "fastify";
import type { Logger } from "pino";
import type { PauseGate } from "../pause-gate.ts";
import { describeFailure } from "./failures.ts";
import { Form } from "./params.ts";

interface Parts {
  node: Node;
  /** Whether the SDK port is open. */
  isServing: () => boolean;
  pauseGate: PauseGate;
  log: Logger;
}

/** SDKs put everything in the query, so a request line must fit the largest metadata, percent-encoded. */
const HEADER_BYTES_MAX = 512 * 1024;
const BODY_BYTES_MAX = 2 * 1024 * 1024;
const REQUEST_TIMEOUT_MS = 60_000;
const API_PATH = /^\/(nacos|muster)\//;

/** Input is parsed by zod. Naming compilers keeps Fastify from loading its own, which costs time and memory. */
function noSchemas(): never {
  throw new Error("Routes take no JSON schemas.");
}

/** The main port, with the health routes and what all other routes share. */
export function createHttpServer({ node, isServing, pauseGate, log }: Parts): FastifyInstance {
  const app = Fastify({
    http: { maxHeaderSize: HEADER_BYTES_MAX },
    bodyLimit: BODY_BYTES_MAX,
    requestTimeout: REQUEST_TIMEOUT_MS,
    forceCloseConnections: true,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, querystringParser: () => ({}) },
    schemaController: { compilersFactory: { buildValidator: noSchemas, buildSerializer: noSchemas } },
  });

  app.removeAllContentTypeParsers();
  app.addContentTypeParser("application/x-www-form-urlencoded", { parseAs: "buffer" }, (_request, body, done) => {
    done(null, new Form(body as Buffer));
  });
  // Clients send all kinds of content type with no body, so any other body is left for the route to read.
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));

  app.addHook("preHandler", (request, reply, done) => {
    // Errors quote the caller's text, which no browser may take for a page.
    reply.header("x-content-type-options", "nosniff");
    const { url = "", config } = request.routeOptions;
    if (!API_PATH.test(url) || "whileNotServing" in config) return done();
    if (!isServing()) {
      const state = node.vitals.leaving ? "DOWN" : "STARTING";
      return done(new ApiError("unavailable", `server is ${state}now, please try another node or try again later.`));
    }
    const held = pauseGate();
    if (!held) return done();
    held.then(() => done(request.socket.readable ? undefined : new ApiError("unavailable", "The caller has left.")));
  });

  app.setErrorHandler((error: FastifyError, request, reply) => {
    const { status, message } = describeFailure(error, request, log);
    reply.code(status).type("text/plain; charset=utf-8").send(message);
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
