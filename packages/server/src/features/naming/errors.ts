import { ApiError } from "@muster/core";

export type Reason =
  "wrong-kind" | "service-exists" | "no-service" | "service-in-use" | "checker-running" | "beat-timing";

/** An error that Nacos's routes report with a code of its own. */
export class NamingError extends ApiError {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super("invalid_argument", message);
    this.reason = reason;
  }
}

export const failedFor = (reason: Reason, error: unknown): error is NamingError =>
  error instanceof NamingError && error.reason === reason;
