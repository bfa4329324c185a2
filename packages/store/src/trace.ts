import type { Logger } from "pino";

/** Logs one step of a change's way through the cluster. `fields` never holds content. */
export function trace(log: Logger, step: "persist" | "notify" | "dump" | "push", fields: object): void {
  log.info({ step, ...fields }, "Trace");
}
