import { isUtf8 } from "node:buffer";
import { isIP } from "node:net";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { type Access, callerText } from "../../access/access.ts";

/** The naming routes pass only their parameters on, so the caller's permission goes with them, under this key. */
const ACCESS = Symbol("access");

const REQUEST = Symbol("request");

export type Params = Record<string, string | undefined> & { [ACCESS]?: Access; [REQUEST]?: FastifyRequest };

export function accessOf(params: Params): Access {
  const access = params[ACCESS];
  if (!access) throw new Error("These parameters do not come from a request.");
  return access;
}

export function header({ headers }: FastifyRequest, name: string): string | undefined {
  return String(headers[name.toLowerCase()] ?? "").trim() || undefined;
}

/** The socket's address, or behind a trusted proxy the one that it forwards for. */
export function addressOf({ ip = "", socket }: FastifyRequest): string {
  return (isIP(ip) ? ip : (socket.remoteAddress ?? "")).replace(/^::ffff:/, "");
}

/** How the timeline names a caller. */
export function whoCalls(request: FastifyRequest): string {
  return callerText(request.user, addressOf(request));
}

export function whoSent(params: Params): string {
  const request = params[REQUEST];
  if (!request) throw new Error("These parameters do not come from a request.");
  return whoCalls(request);
}

/** A form body, and the bytes that it was read from. */
export class Form extends URLSearchParams {
  readonly bytes: Buffer;

  constructor(bytes: Buffer) {
    super(bytes.toString());
    this.bytes = bytes;
  }
}

/** Decoding turns bytes that are not UTF-8 into U+FFFD without a word. This tells whether there were none. */
export function paramsAreUtf8({ url, body }: FastifyRequest): boolean {
  const encoded = `${url}&${body instanceof Form ? body.bytes.toString("latin1") : ""}`;
  const decoded = encoded.replace(/%([89a-f][\da-f])/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return isUtf8(Buffer.from(decoded, "latin1"));
}

/** Nacos reads one merged map from the query and a form body, and takes the first of repeated values. */
export function rawParams({ url, body }: FastifyRequest): Params {
  const params: Params = Object.create(null);
  const queryAt = url.indexOf("?");
  const query = new URLSearchParams(queryAt < 0 ? "" : url.slice(queryAt));
  for (const source of body instanceof URLSearchParams ? [query, body] : [query]) {
    for (const [name, value] of source) params[name] ??= value;
  }
  return params;
}

/** As the naming routes read them: trimmed, and absent if blank. */
export function trimmedParams(request: FastifyRequest): Params {
  const params = rawParams(request);
  for (const name in params) params[name] = params[name]?.trim() || undefined;
  params[ACCESS] = request.access;
  params[REQUEST] = request;
  return params;
}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Reads decimal text as a number. Anything else goes on to `schema` as it is, to be refused there. */
export function numeric<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess((value) => (typeof value === "string" && DECIMAL.test(value) ? Number(value) : value), schema);
}

export const requiredFlag = z.stringbool({
  truthy: ["true", "t", "yes", "y", "on", "1"],
  falsy: ["false", "f", "no", "n", "off", "0"],
  error: (issue) => (issue.input === undefined ? "is required" : "must be true or false"),
});

export const flag = (fallback: boolean) => requiredFlag.default(fallback);

export const wholeNumber = numeric(
  z
    .int({ error: (issue) => (issue.input === undefined ? "is required" : "must be a whole number") })
    .min(0, "may not be negative"),
);
