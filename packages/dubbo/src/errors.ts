/** More codes may be added. */
export type DubboErrorCode =
  /** A URL or a setting is wrong. Trying again would not help. */
  | "invalid"
  /** The back end could not be reached, or it refused. */
  | "unavailable"
  | "closed"
  /** Only as a warning: the back end holds something that is not a Dubbo record. */
  | "bad_record"
  /** Only as a warning: the cache file could not be read or written. */
  | "cache"
  /** Only as a warning: a listener threw. */
  | "listener";

export class DubboError extends Error {
  override readonly name = "DubboError";
  readonly code: DubboErrorCode;

  constructor(code: DubboErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export type Warn = (warning: DubboError) => void;

const QUOTE_LENGTH_MAX = 200;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Makes foreign text fit for a message: short, on one line, and without a URL's credentials or parameters. */
export function quote(text: string): string {
  let bare = text.replace(/\?.*/s, "?…").replace(/^(\s*[\w+.-]*:\/\/)?.*@/s, "$1…@");
  // The "?" may have been part of a password.
  if (/\?.*@/s.test(text)) bare = bare.replace(/:(?!\/\/).*/s, ":…");
  const short = bare.length > QUOTE_LENGTH_MAX ? `${bare.slice(0, QUOTE_LENGTH_MAX)}…` : bare;
  return JSON.stringify(short).replace(/\p{Cc}/gu, "\ufffd");
}
