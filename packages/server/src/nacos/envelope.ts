// The `{code, message, data}` form of Nacos's v2 and v3 routes, for successes and for errors.
import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from "fastify";
import type { Logger } from "pino";
import { describeFailure, type Failure } from "../ports/http/failures.ts";

export const RESULTS = {
  parameterMissing: { code: 10000, message: "parameter missing" },
  accessDenied: { code: 10001, message: "access denied" },
  parameterInvalid: { code: 20002, message: "parameter validate error" },
  notFound: { code: 20004, message: "resource not found" },
  conflict: { code: 20005, message: "resource conflict" },
  illegalNamespace: { code: 22000, message: "illegal namespace" },
  noSuchNamespace: { code: 22001, message: "namespace not exist" },
  serverError: { code: 30000, message: "server error" },
};

export interface Result {
  code: number;
  message: string;
}

/** A failure with its own status and code. Any `ApiError` gets the usual ones for its kind. */
export class ResultError extends Error {
  readonly statusCode: number;
  readonly result: Result;

  constructor(statusCode: number, result: Result, detail: string) {
    super(detail);
    this.statusCode = statusCode;
    this.result = result;
  }
}

const BY_KIND: Record<Failure["code"], Result> = {
  invalid_argument: RESULTS.parameterInvalid,
  limit_exceeded: RESULTS.parameterInvalid,
  not_found: RESULTS.notFound,
  conflict: RESULTS.conflict,
  unavailable: RESULTS.serverError,
  unimplemented: RESULTS.serverError,
  forbidden: RESULTS.accessDenied,
  overloaded: RESULTS.serverError,
  internal: RESULTS.serverError,
};

export const envelope = (data: unknown) => ({ code: 0, message: "success", data: data ?? null });

/** Adds routes under `base`, whose errors are enveloped. */
export function envelopedRoutes(app: FastifyInstance, base: string, log: Logger) {
  type Handle = (request: FastifyRequest, reply: FastifyReply) => unknown;

  function errorHandler(error: Error, request: FastifyRequest, reply: FastifyReply): void {
    reply.type("application/json");
    if (error instanceof ResultError) {
      reply.code(error.statusCode).send({ ...error.result, data: error.message });
      return;
    }
    const { status, code, message } = describeFailure(error, request, log);
    const result = /^Param '[^']*' is required\.$/.test(message) ? RESULTS.parameterMissing : BY_KIND[code];
    // Nacos answers a failed compare-and-set with 500.
    reply.code(code === "conflict" ? 500 : status).send({ ...result, data: message });
  }

  /** What `handle` returns is sent as it is. */
  function bare(method: HTTPMethods, path: string, handle: Handle, options: { bodyLimit?: number } = {}): void {
    app.route({ method, url: base + path, ...options, errorHandler, handler: async (...call) => handle(...call) });
  }

  /** What `handle` returns is the envelope's `data`. */
  const route: typeof bare = (method, path, handle, options) =>
    bare(method, path, async (...call) => envelope(await handle(...call)), options);

  return { route, bare };
}
