import { configNames } from "@muster/protocol";
import { illegalParam } from "./params.ts";

/** A config or a service within its namespace. */
export interface Named {
  group: string;
  name: string;
}

export interface Pattern {
  /** The namespace as the client spelt it. */
  tenant: string;
  namespace: string;
  matches(named: Named): boolean;
}

/** A star counts only at either end. */
function matcher(part: string): (text: string) => boolean {
  const [opens, closes] = [part.startsWith("*"), part.endsWith("*")];
  const core = part.slice(opens ? 1 : 0, closes ? -1 : undefined);
  if (opens && closes) return (text) => text.includes(core);
  if (opens) return (text) => text.endsWith(core);
  if (closes) return (text) => text.startsWith(core);
  return (text) => text === core;
}

/** Reads `namespace>>group>>name`. */
export function parsePattern(text: string): Pattern {
  const [tenant = "", group, name, ...rest] = text.split(">>");
  if (!group || !name || rest.length > 0 || !configNames.tenant.safeParse(tenant).success) {
    throw illegalParam("groupKeyPattern", "must be namespace>>group>>name, with an exact namespace");
  }
  const [inGroup, isNamed] = [matcher(group), matcher(name)];
  const namespace = configNames.namespaceOf(tenant);
  return { tenant, namespace, matches: (named) => inGroup(named.group) && isNamed(named.name) };
}
