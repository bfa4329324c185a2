// Dubbo's interface-level layout: a service per category:interface:version:group, with a URL's parameters as metadata.
import type { Instance, NewInstance } from "@muster/client";
import { ANY, categoriesOf, matchesCategory, splitList } from "../match.ts";
import { DubboUrl } from "../url.ts";

/** Nacos takes no `$`, which the names of Java's inner interfaces hold. */
const joinName = (...parts: (string | undefined)[]) => parts.join(":").replaceAll("$", "___");

export const serviceOf = (record: DubboUrl): string =>
  joinName(record.category, record.interface, record.parameter("version"), record.parameter("group"));

/** The services that a subscription reads: by name where it gives them, and otherwise by a search. */
export function servicesFor(subscription: DubboUrl): string[] | { pattern: string; accepts(name: string): boolean } {
  const [version, group = ""] = [subscription.parameter("version"), subscription.parameter("group")];
  if (![subscription.interface, version, group].includes(ANY)) {
    const groups = [...new Set([group, ...splitList(group)])].filter((each) => !/\s/.test(each));
    const names = (category: string) => groups.map((each) => joinName(category, subscription.interface, version, each));
    return categoriesOf(subscription).flatMap(names);
  }
  return {
    pattern: joinName(ANY, subscription.interface, version, group === ANY || group.includes(",") ? ANY : group),
    accepts: (name) => matchesCategory(subscription, name.slice(0, name.indexOf(":"))),
  };
}

export function toInstance(record: DubboUrl): NewInstance {
  const { host, port, parameters, category, protocol, path } = record;
  return { ip: host, port, metadata: { ...parameters, category, protocol, ...(path && { path }) } };
}

/** Undoes `toInstance`, so that a record reads the same here as from any other back end. */
export function toRecord({ ip, port, metadata }: Instance): DubboUrl {
  const { protocol = "", path, category, ...rest } = metadata;
  const parameters = { ...rest, category: category === "providers" ? undefined : category };
  return new DubboUrl({ protocol, host: ip, port, path, parameters });
}
