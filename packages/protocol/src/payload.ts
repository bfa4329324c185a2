import { Payload } from "./gen/nacos.ts";

/** The `errorCode` of a failed response. */
export const ERROR_CODES = {
  unregistered: 301,
  noHandler: 302,
  invalidParam: 400,
  failure: 500,
  unimplemented: 501,
  badRequest: 502,
  unavailable: 503,
} as const;

/** Wraps a message's JSON text for the wire. */
export function encodePayload(type: string, json: string, headers: Record<string, string> = {}, clientIp = ""): Buffer {
  const bytes = Payload.encode({ metadata: { type, headers, clientIp }, body: { value: Buffer.from(json) } }).finish();
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** The payload's JSON object. Throws a `SyntaxError` that does not quote the body, which may hold credentials. */
export function readBody(payload: Payload): Record<string, unknown> {
  let body: unknown;
  try {
    body = JSON.parse(payload.body?.value.toString() ?? "");
  } catch (error) {
    const position = /position (\d+)/.exec((error as Error).message)?.[1];
    throw new SyntaxError(`The body is not valid JSON${position ? ` at position ${position}` : ""}.`);
  }
  if (typeof body !== "object" || body === null || Array.isArray(body)) {
    throw new SyntaxError("The body is not a JSON object.");
  }
  return body as Record<string, unknown>;
}
