// How the v1 config and namespace routes write their successes and errors.
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import { describeFailure } from "../ports/http/failures.ts";

export const PLAIN_TEXT = "text/plain;charset=UTF-8";

export const rest = (data: unknown, message: string | null = null) => ({ code: 200, message, data });

export function v1Errors(log: Logger) {
  return {
    errorHandler(error: Error, request: FastifyRequest, reply: FastifyReply): void {
      const { status, code, message } = describeFailure(error, request, log);
      // Nacos answers a failed compare-and-set with 500. To its SDKs, 409 means "being written, try again".
      reply.code(code === "conflict" ? 500 : status).type(PLAIN_TEXT);
      reply.send(/^Param '[^']*' is illegal/.test(message) ? `${message}\n` : `caused: ${message};`);
    },
  };
}
