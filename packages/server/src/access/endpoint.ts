// An endpoint is a handler with the policy that guards it. Every HTTP route and gRPC request type is one.
import type { Access } from "./access.ts";
import type { Action, Resource } from "./permissions.ts";

/** With `login`, the handler itself shows or changes only what is the caller's. */
export type Level = "nothing" | "login" | Action | "admin";

/**
 * What a call is about. `within` needs some permission in that namespace, and an empty list needs none. With either,
 * the handler passes its `Access` to the operation, which leaves out or refuses what is closed to the caller.
 */
export type Scope = Resource | Resource[] | { within: string } | "admin";

/** How a call names its resource. The handler is given what `find` returned, so it acts on what was checked. */
export interface Finder<Call, Found> {
  find(call: Call): Found | Promise<Found>;
  scopeOf(found: Found, call: Call): Scope;
}

type ResourceNeed<Kind extends Action, Call, Found> = Finder<Call, Found> & { level: Kind };

export function read<Call, Found>(finder: Finder<Call, Found>): ResourceNeed<"read", Call, Found> {
  return { ...finder, level: "read" };
}

export function write<Call, Found>(finder: Finder<Call, Found>): ResourceNeed<"write", Call, Found> {
  return { ...finder, level: "write" };
}

/** Whether a success goes into the audit. */
type Audit<Call> = boolean | ((call: Call) => boolean);

/** Whatever may change something has to say whether it is audited. */
export type Policy<Call, Found> =
  | { need: "nothing" | "login" | ResourceNeed<"read", Call, Found>; audit?: Audit<Call> }
  | { need: "admin" | ResourceNeed<"write", Call, Found>; audit: Audit<Call> };

export type Endpoint<Call, Found = unknown, Result = unknown> = Policy<Call, Found> & {
  handle(call: Call, found: Found): Result | Promise<Result>;
};

export const levelOf = ({ need }: { need: Level | { level: Level } }): Level =>
  typeof need === "string" ? need : need.level;

function enforce(access: Access, action: Action, scope: Scope): void {
  if (scope === "admin") access.requireAdmin();
  else if (Array.isArray(scope)) for (const resource of scope) access.require(action, resource);
  else if ("within" in scope) access.requireIn(action, scope.within);
  else access.require(action, scope);
}

/** The only way to a handler. The port has identified the caller. It awaits nothing of its own, so calls keep their order. */
export function serve<Call extends { access: Access }>(endpoint: Endpoint<Call>, call: Call): unknown {
  const { need, audit } = endpoint;
  const { access } = call;

  function handle(found: unknown): unknown {
    if (need === "admin") access.requireAdmin();
    else if (typeof need === "object") enforce(access, need.level, need.scopeOf(found, call));
    access.isAudited = typeof audit === "function" ? audit(call) : audit === true;
    return endpoint.handle(call, found);
  }

  const found = typeof need === "object" ? need.find(call) : undefined;
  return found instanceof Promise ? found.then(handle) : handle(found);
}

/** For several operations at one address, among which a parameter chooses. Each keeps its own need and audit. */
export function oneOf<Call extends { access: Access }>(
  level: Action,
  choose: (call: Call) => Endpoint<Call>,
): Endpoint<Call> {
  const choice: Finder<Call, Endpoint<Call>> = { find: choose, scopeOf: () => [] };
  const handle = (call: Call, chosen: Endpoint<Call>) => serve(chosen, call);
  return level === "read" ? { need: read(choice), handle } : { need: write(choice), audit: false, handle };
}
