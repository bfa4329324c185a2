/** Later versions may add codes. */
export type ErrorCode =
  | "invalid_argument"
  | "unavailable"
  | "unauthenticated"
  | "permission_denied"
  | "not_found"
  | "no_instance"
  | "invalid_config"
  | "conflict"
  | "unsupported"
  | "limit_exceeded"
  | "server_error"
  | "cache_error"
  | "closed";

/** Every failure and warning of the client. It holds no password, token or config content. */
export class MusterError extends Error {
  override readonly name = "MusterError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}
