// How the v1 config and namespace routes write their successes and errors.
import type { FailureForm } from "../ports/http/failures.ts";
import { ParamError } from "./params.ts";

export const PLAIN_TEXT = "text/plain;charset=UTF-8";

export const rest = (data: unknown, message: string | null = null) => ({ code: 200, message, data });

export const v1Failure: FailureForm = ({ status, code, message, error }, reply) => {
  // Nacos answers a failed compare-and-set with 500. To its SDKs, 409 means "being written, try again".
  reply.code(code === "conflict" ? 500 : status).type(PLAIN_TEXT);
  return error instanceof ParamError && !error.isMissing ? `${message}\n` : `caused: ${message};`;
};
