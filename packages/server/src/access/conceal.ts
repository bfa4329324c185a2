import { DatabaseError } from "@muster/store";
import type { Logger } from "pino";

/** Gives a function that moves a database's paths, addresses and user names from an error to the log. */
export function createConceal(log: Logger) {
  let lastReason = "";
  return <Thrown>(error: Thrown): Thrown | DatabaseError => {
    if (!(error instanceof DatabaseError) || error.reason === undefined) return error;
    const { reason } = error;
    if (reason !== lastReason) log.warn({ reason }, "The database failed a caller's request");
    lastReason = reason;
    return error.concealed();
  };
}
