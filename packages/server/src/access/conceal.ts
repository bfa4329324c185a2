import { ApiError } from "@muster/core";
import type { Logger } from "pino";

/** The driver's own words, up to the advice that the store may add. */
const DRIVER_REASON = /(?<=The database is unavailable): .*?(?=\.( Read the data back[^.]*\.)?$)/s;

/** Gives a function that moves a database's paths, addresses and user names from an error's message to the log. */
export function createConceal(log: Logger) {
  let lastReason = "";
  return (error: unknown): void => {
    if (!(error instanceof ApiError) || error.code !== "unavailable") return;
    const reason = DRIVER_REASON.exec(error.message)?.[0].slice(2);
    if (reason === undefined) return;
    if (reason !== lastReason) log.warn({ reason }, "The database failed a caller's request");
    lastReason = reason;
    error.message = error.message.replace(DRIVER_REASON, " (the node's log has the cause)");
  };
}
