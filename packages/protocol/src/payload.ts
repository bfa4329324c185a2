import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { Payload } from "./gen/nacos.ts";

/** The `errorCode` of a failed response. */
export const ERROR_CODES = {
  unregistered: 301,
  noHandler: 302,
  invalidParam: 400,
  forbidden: 403,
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

const METADATA_FIELD = 2;
const METADATA_BYTES_MAX = 64 * 1024;
/** Parsed, a message of tiny values takes twenty times its size. */
const JSON_VALUES_MAX = 1_000_000;
/** Each bad entry of a list costs its own error. */
const JSON_ENTRIES_MAX = 100_000;

/** `Payload.decode`, for bytes from a stranger. */
export function decodePayload(bytes: Buffer): Payload {
  let metadataBytes = 0;
  for (const reader = new BinaryReader(bytes); bytes.length > METADATA_BYTES_MAX && reader.pos < reader.len; ) {
    const [field, wireType] = reader.tag();
    if (wireType === WireType.StartGroup) throw new RangeError("The payload holds a protobuf group.");
    const skipped = reader.skip(wireType).length;
    if (field === METADATA_FIELD) metadataBytes += skipped;
    if (metadataBytes > METADATA_BYTES_MAX)
      throw new RangeError(`The headers are over the limit of ${METADATA_BYTES_MAX} bytes.`);
  }
  return Payload.decode(bytes);
}

const [QUOTE, BACKSLASH, COMMA, ...BRACKETS] = Buffer.from('"\\,{[}]');

/** Runs before the parser, which would first build all of it. */
function checkShape(json: Buffer, nestingMax: number): void {
  let [depth, values] = [0, 0];
  const commasAt: number[] = [];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at] as number;
    if (byte === QUOTE) {
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    } else if (byte === COMMA) {
      if (++values > JSON_VALUES_MAX) throw new RangeError(`The body holds over ${JSON_VALUES_MAX} values.`);
      const commas = (commasAt[depth] ?? 0) + 1;
      if (commas >= JSON_ENTRIES_MAX) throw new RangeError(`A list or object holds over ${JSON_ENTRIES_MAX} entries.`);
      commasAt[depth] = commas;
    } else if (byte === BRACKETS[0] || byte === BRACKETS[1]) {
      values++;
      if (++depth > nestingMax) throw new RangeError(`The body is nested over ${nestingMax} levels deep.`);
      commasAt[depth] = 0;
    } else if (byte === BRACKETS[2] || byte === BRACKETS[3]) {
      if (depth > 0) depth--;
    }
  }
}

/**
 * The payload's JSON object. With `nestingMax`, it is first checked as a stranger's. No error quotes the body, which
 * may hold credentials.
 */
export function readBody(payload: Payload, nestingMax?: number): Record<string, unknown> {
  if (nestingMax !== undefined && payload.body) checkShape(payload.body.value, nestingMax);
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
