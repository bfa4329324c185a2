import type { Cache } from "./cache.ts";
import type { MusterError } from "./errors.ts";
import type { Login } from "./login.ts";
import type { Settings } from "./settings.ts";

/** What all parts of one client share. */
export interface Context {
  settings: Settings;
  login: Login;
  cache: Cache;
  /** Aborts, with an error of code `closed`, when `close` is called. */
  closed: AbortSignal;
  warn(warning: MusterError): void;
}
