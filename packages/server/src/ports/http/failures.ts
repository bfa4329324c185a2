import { ApiError, type ErrorCode } from "@muster/core";
import type { FastifyError, FastifyRequest } from "fastify";
import type { Logger } from "pino";

const STATUSES: Record<ErrorCode, number> = {
  invalid_argument: 400,
  limit_exceeded: 400,
  not_found: 404,
  conflict: 409,
  unimplemented: 501,
  unavailable: 503,
  forbidden: 403,
  overloaded: 429,
};

export interface Failure {
  status: number;
  code: ErrorCode | "internal";
  message: string;
}

/** What a caller may be told of an error, whatever form the route gives it. An unexpected one is logged. */
export function describeFailure(error: Error, { routeOptions }: FastifyRequest, log: Logger): Failure {
  if (error instanceof ApiError) return { status: STATUSES[error.code], code: error.code, message: error.message };
  const { statusCode: status = 500 } = error as FastifyError;
  if (status === 413) {
    const message = `The request's body is over the limit of ${routeOptions.bodyLimit} bytes. Most routes take theirs from --max-body-bytes.`;
    return { status, code: "limit_exceeded", message };
  }
  if (status < 500) return { status, code: "invalid_argument", message: error.message };
  log.error({ err: error, route: routeOptions.url }, "An HTTP request failed");
  return { status: 500, code: "internal", message: "Internal error. The node's log has the cause." };
}
