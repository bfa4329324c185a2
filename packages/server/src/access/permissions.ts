import { ApiError } from "@muster/core";
import { names } from "@muster/protocol";
import { wildcard } from "../lib/wildcard.ts";

export type Action = "read" | "write";

/** A service or a config. */
export interface Resource {
  namespace: string;
  group: string;
  type: "naming" | "config";
  name: string;
  /** What a refusal calls it where even its name must stay hidden: in a namespace that is closed to the caller. */
  alias?: string;
}

/** As Nacos stores it: `namespace:group:type/name` with `*` wildcards, and `r`, `w` or `rw`. */
export interface Permission {
  resource: string;
  action: "r" | "w" | "rw";
}

export interface Grant {
  allows(action: Action): boolean;
  inNamespace(namespace: string): boolean;
  covers(resource: Resource): boolean;
}

/** A group may hold colons, so it ends at the first that a type follows. */
const RESOURCE = /^([\w*-]*):([\w.:*-]+?):(?:\*|(naming|config|\*)\/(.+))$/s;

/** Each part is matched on its own. Matched as one text, a service named `a:config/b` would pass for a config. */
export function toGrant({ resource, action }: Permission): Grant {
  const [, namespace, group, type = "*", name = "*"] = RESOURCE.exec(resource) ?? [];
  if (group === undefined) {
    const forms = "namespace:group:naming/name, namespace:group:config/name or namespace:group:*";
    throw new ApiError("invalid_argument", `Param 'resource' is illegal, it must be ${forms}.`);
  }
  const inNamespace = wildcard(namespace || names.DEFAULT_NAMESPACE);
  const [inGroup, isNamed] = [wildcard(group), wildcard(name)];
  return {
    allows: (wanted) => action.includes(wanted === "read" ? "r" : "w"),
    inNamespace,
    covers: (one) =>
      (type === "*" || type === one.type) && inNamespace(one.namespace) && inGroup(one.group) && isNamed(one.name),
  };
}

export const resourceText = ({ namespace, group, type, name }: Resource) => `${namespace}:${group}:${type}/${name}`;
