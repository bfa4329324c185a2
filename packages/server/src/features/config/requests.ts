// What gRPC and HTTP requests have in common: from the wire's names to the service's.

import { ApiError } from "@muster/core";
import { configNames, ListenContext, names, type PublishOptions, type WireConfigKey } from "@muster/protocol";
import { type Access, ofConfig } from "../../access/access.ts";
import type { ConfigKey, ConfigWrite, Variant } from "./model.ts";
import type { ConfigService } from "./service.ts";

export function keyOf({ tenant, group, dataId }: WireConfigKey): ConfigKey {
  return { namespace: configNames.namespaceOf(tenant), group, dataId };
}

/** Every request's config is named through here, so none escapes its permission. */
export function allowedKey(wire: WireConfigKey, access: Access): ConfigKey {
  const key = keyOf(wire);
  access.require(ofConfig(key));
  return key;
}

export function configWriteOf(key: ConfigKey, content: string, options: PublishOptions, casMd5?: string): ConfigWrite {
  const { src_user: _, config_tags: tags, desc: description, ...rest } = options;
  return { ...key, ...rest, content, casMd5, description, tags: tags.length > 0 ? tags : undefined };
}

const isReleaseName = (name: string): name is Exclude<Variant, ""> => name === "beta" || /^tag_./.test(name);

/** A delete's `tag` is a tag to most callers, and a release's full name to those written for Nacos 2.5. */
export function variantToRemove(config: ConfigService, key: ConfigKey, tag: string | undefined): Variant {
  if (!tag) return "";
  return isReleaseName(tag) && !config.detail(key, `tag_${tag}`) ? tag : `tag_${tag}`;
}

/**
 * An SDK puts all its listeners in one request. An entry with a bad name, or that the caller may not read, is left out,
 * and not allowed to silence the rest. `problem` describes the first.
 * Only a request with nothing else is refused.
 */
export function readListenContexts(
  entries: unknown[],
  access: Access,
): { contexts: ListenContext[]; problem?: string } {
  const contexts: ListenContext[] = [];
  let problem: string | undefined;
  let closed: ListenContext | undefined;
  for (const entry of entries) {
    const parsed = ListenContext.safeParse(entry);
    if (!parsed.success) problem ??= names.describeIssue(parsed.error);
    else if (access.mayRead(ofConfig(keyOf(parsed.data)))) contexts.push(parsed.data);
    else closed ??= parsed.data;
  }
  if (closed && contexts.length === 0) allowedKey(closed, access);
  if (closed) problem ??= `This user may not read ${closed.dataId}.`;
  if (!problem) return { contexts };
  if (contexts.length === 0) throw new ApiError("invalid_argument", problem);
  return { contexts, problem };
}
