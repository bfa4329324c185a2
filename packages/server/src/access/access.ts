import { ApiError, type ServiceName } from "@muster/core";
import type { ConfigKey } from "../features/config/model.ts";
import { type Action, type Grant, type Resource, resourceText } from "./permissions.ts";

export interface Caller {
  /** "" when auth is off. */
  readonly name: string;
  readonly isAdmin: boolean;
  readonly grants: readonly Grant[];
}

/**
 * What a route or request type needs. With `read` and `write`, each service or config is checked as its name is read
 * from the request. With `login`, the route itself shows or changes only what is the caller's.
 */
export type Need = "nothing" | "login" | Action | "admin";

export const ANYONE: Caller = { name: "", isAdmin: true, grants: [] };
export const NOBODY: Caller = { name: "", isAdmin: false, grants: [] };

/** How many of a call's resources its audit record names. */
const NAMED_MAX = 10;

export const callerText = (user: string, ip: string): string => (user ? `${user} at ${ip}` : ip);

export const ofService = ({ namespace, group, name }: ServiceName): Resource => ({
  namespace,
  group,
  type: "naming",
  name,
});
export const ofConfig = ({ namespace, group, dataId }: ConfigKey): Resource => ({
  namespace,
  group,
  type: "config",
  name: dataId,
});

/** The one place that decides what a call may do, on every port and route. */
export class Access {
  readonly caller: Caller;
  /** What the call has named, for the audit. */
  readonly named: string[] = [];
  readonly #action: Action;

  constructor(caller: Caller, need: Need) {
    this.caller = caller;
    this.#action = need === "write" ? "write" : "read";
    if (need === "admin") this.requireAdmin();
  }

  /** For lists, which leave out what the caller may not read. */
  mayRead(resource: Resource): boolean {
    return this.#may("read", resource);
  }

  /** Whether the caller has any permission there. */
  mayEnter(namespace: string): boolean {
    return this.caller.isAdmin || this.caller.grants.some((grant) => grant.inNamespace(namespace));
  }

  require(resource: Resource, action = this.#action): void {
    if (this.#action === "write") this.note(resourceText(resource));
    if (!this.#may(action, resource)) this.refuse(`${action} ${resourceText(resource)}`);
  }

  /** A list of a namespace that is closed to the caller is refused, since "empty" would be untrue. */
  requireIn(namespace: string): void {
    const opens = (grant: Grant) => grant.allows(this.#action) && grant.inNamespace(namespace);
    if (!this.caller.isAdmin && !this.caller.grants.some(opens))
      this.refuse(`${this.#action} in namespace ${namespace}`);
  }

  requireAdmin(): void {
    if (!this.caller.isAdmin) this.refuse("do this, which needs the role ROLE_ADMIN");
  }

  note(subject: string): void {
    if (this.named.length < NAMED_MAX && !this.named.includes(subject)) this.named.push(subject);
  }

  refuse(what: string): never {
    throw new ApiError("forbidden", `authorization failed! User ${this.caller.name} may not ${what}.`);
  }

  #may(action: Action, resource: Resource): boolean {
    return this.caller.isAdmin || this.caller.grants.some((grant) => grant.allows(action) && grant.covers(resource));
  }
}
