import { ApiError } from "@muster/core";

export type Reason = "wrong-kind" | "service-exists" | "no-service" | "service-in-use" | "checker-running";

/** A refusal that Nacos's routes report with a code of its own. */
export class NamingRefusal extends ApiError {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super("invalid_argument", message);
    this.reason = reason;
  }
}
