// What gRPC and HTTP requests have in common: from the wire's names to the service's.
import { ApiError } from "@muster/core";
import { configNames, ListenContext, names, type PublishOptions, type WireConfigKey } from "@muster/protocol";
import type { ConfigKey, Publication, Variant } from "./model.ts";
import type { ConfigService } from "./service.ts";

/** Every request's config is named through here. */
export function keyOf({ tenant, group, dataId }: WireConfigKey): ConfigKey {
  return { namespace: configNames.namespaceOf(tenant), group, dataId };
}

export function publicationOf(key: ConfigKey, content: string, options: PublishOptions, casMd5?: string): Publication {
  const { src_user: _, config_tags: tags, desc: description, ...rest } = options;
  return { ...key, ...rest, content, casMd5, description, tags: tags.length > 0 ? tags : undefined };
}

export const isReleaseName = (name: string): name is Exclude<Variant, ""> => name === "beta" || /^tag_./.test(name);

/** A delete's `tag` is a tag to most callers, and a release's full name to those written for Nacos 2.5. */
export function variantToRemove(config: ConfigService, key: ConfigKey, tag: string | undefined): Variant {
  if (!tag) return "";
  return isReleaseName(tag) && !config.detail(key, `tag_${tag}`) ? tag : `tag_${tag}`;
}

/**
 * An SDK puts all its listeners in one request. No config can have a bad name, so such an entry is left out, and not
 * allowed to silence the rest. `problem` describes the first. Only a request with nothing else is refused.
 */
export function readListenContexts(entries: unknown[]): { contexts: ListenContext[]; problem?: string } {
  const contexts: ListenContext[] = [];
  let problem: string | undefined;
  for (const entry of entries) {
    const parsed = ListenContext.safeParse(entry);
    if (parsed.success) contexts.push(parsed.data);
    else problem ??= names.describeIssue(parsed.error);
  }
  if (!problem) return { contexts };
  if (contexts.length === 0) throw new ApiError("invalid_argument", problem);
  return { contexts, problem };
}
