// Each version of Nacos's API is a table that puts shared endpoints at its own paths, in its own form.
import { ApiError } from "@muster/core";
import type { HttpCall } from "../ports/http/call.ts";
import type { FailureForm } from "../ports/http/failures.ts";
import { answering, type HttpEndpoint, type Method, type Route } from "../ports/http/route.ts";

/** For the routes that Nacos serves whatever the method. */
export const ANY: Method[] = ["GET", "POST", "PUT", "DELETE"];

/** Gives the function that makes one row of a table. A result goes through the row's `toJson`, and then `wrap`. */
export function routesUnder(base: string, failureForm?: FailureForm, wrap?: (data: unknown) => unknown) {
  return <Found, Result>(
    method: Method | Method[],
    path: string,
    endpoint: HttpEndpoint<Found, Result>,
    toJson?: (result: Result, found: Found, call: HttpCall) => unknown,
  ): Route => {
    const translated: HttpEndpoint = toJson ? answering(endpoint, toJson) : endpoint;
    return { failureForm, ...(wrap ? answering(translated, wrap) : translated), method, path: base + path };
  };
}

/** What most naming writes answer. */
export const ok = () => "ok";

/** For a route that makes sense only for Nacos's own workings. */
export const unsupported = (reason: string): HttpEndpoint => ({
  need: "admin",
  audit: false,
  handle() {
    throw new ApiError("unimplemented", `Not supported: ${reason}`);
  },
});

export const NO_LOG_LEVELS = unsupported("Muster has one log, whose level --log-level sets.");
