// The payloads that answer a unary call, for a success and for each kind of failure.
import { ApiError, type ErrorCode } from "@muster/core";
import { ERROR_CODES, encodePayload } from "@muster/protocol";
import type { Logger } from "pino";

/** A response's own fields: an object, encoded JSON members such as `"count":1`, or a whole `success` to reuse. */
export type Fields = object | string;

/** How a request type is answered. */
export interface ResponseForm {
  /** The name of the response, such as `InstanceResponse`. */
  response: string;
  /** Fields that some SDKs need to parse even a failure of this type. */
  emptyFields?: object;
  /** Gives the failure to send in place of an operation's error, where Nacos has a form of its own for that. */
  translate?(error: unknown): CallRefused | undefined;
}

/** A failure that Nacos sends as an `ErrorResponse`, which makes SDKs retry, and not as the usual response type. */
export class CallRefused extends Error {
  readonly errorCode: number;

  constructor(errorCode: number, message: string) {
    super(message);
    this.errorCode = errorCode;
  }
}

/** A failure in the usual response type, with a code that no `ApiError` stands for. */
export class CallFailed extends CallRefused {}

const TYPED_CODES: Record<ErrorCode, number> = {
  invalid_argument: ERROR_CODES.invalidParam,
  limit_exceeded: ERROR_CODES.invalidParam,
  not_found: ERROR_CODES.failure,
  conflict: ERROR_CODES.failure,
  unavailable: ERROR_CODES.unavailable,
  unimplemented: ERROR_CODES.unimplemented,
  forbidden: ERROR_CODES.forbidden,
  overloaded: ERROR_CODES.unavailable,
};

export function success(type: string, fields: Fields): Buffer {
  if (fields instanceof Buffer) return fields;
  const members = typeof fields === "string" ? fields : JSON.stringify(fields).slice(1, -1);
  return encodePayload(type, `{"resultCode":200,"errorCode":0,"success":true${members && ","}${members}}`);
}

function failure(type: string, errorCode: number, message: string, fields?: object): Buffer {
  // Nacos repeats the code of an exception that a handler threw.
  const resultCode = type === "ErrorResponse" && errorCode === ERROR_CODES.invalidParam ? errorCode : 500;
  return encodePayload(type, JSON.stringify({ resultCode, errorCode, success: false, message, ...fields }));
}

/** The response for whatever a call threw. */
export function failureOf(thrown: unknown, form: ResponseForm | undefined, log: Logger): Buffer {
  const { response = "ErrorResponse", emptyFields } = form ?? {};
  const err = form?.translate?.(thrown) ?? thrown;
  if (err instanceof CallFailed) return failure(response, err.errorCode, err.message, emptyFields);
  if (err instanceof CallRefused) return failure("ErrorResponse", err.errorCode, err.message);
  if (err instanceof ApiError) {
    const message = err.code === "invalid_argument" ? `Param check invalid:${err.message}` : err.message;
    return failure(response, TYPED_CODES[err.code], message, emptyFields);
  }
  log.error({ err, response }, "A gRPC request failed");
  return failure("ErrorResponse", ERROR_CODES.failure, "Internal error. The node's log has the cause.");
}
