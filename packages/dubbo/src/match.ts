import { type DubboUrl, flag, toUrl } from "./url.ts";

export const ANY = "*";
const CATEGORIES = ["providers", "consumers", "routers", "configurators"];

export const splitList = (list: string): string[] =>
  list
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

/** Tells whether a subscription asks for a record, by Dubbo's rules. */
export function matches(subscription: DubboUrl | string, record: DubboUrl | string): boolean {
  const [wanted, offered] = [toUrl(subscription), toUrl(record)];
  const accepts = (key: string) => [ANY, offered.parameter(key)].includes(wanted.parameter(key));
  const classifier = wanted.parameter("classifier") || ANY;
  return (
    (wanted.interface === offered.interface || wanted.interface === ANY || offered.interface === ANY) &&
    matchesCategory(wanted, offered.category) &&
    (flag(offered, "enabled", true) || wanted.parameter("enabled") === ANY) &&
    (accepts("group") || splitList(wanted.parameter("group") ?? "").includes(offered.parameter("group") ?? "")) &&
    accepts("version") &&
    (classifier === ANY || classifier === offered.parameter("classifier"))
  );
}

/** Dubbo tests for substrings here, not for items of the list. */
export function matchesCategory({ category: list }: DubboUrl, category: string): boolean {
  if (list.includes(ANY)) return true;
  return list.includes("-") ? !list.includes(`-${category}`) : list.includes(category);
}

/** Those of Dubbo's four categories that a subscription accepts, and any others that it names. */
export function categoriesOf(subscription: DubboUrl): string[] {
  const named = splitList(subscription.category).filter((name) => /^\w+$/.test(name));
  return [...new Set([...CATEGORIES, ...named])].filter((category) => matchesCategory(subscription, category));
}

/** Equal for subscriptions that differ only in what `matches` ignores, such as a process id. */
export function matchKey(subscription: DubboUrl): string {
  const rules = ["classifier", "enabled", "group", "version"].flatMap((key) => {
    const value = subscription.parameter(key);
    return value === undefined ? [] : [`&${key}=${value}`];
  });
  return `${subscription.interface}?category=${subscription.category}${rules.join("")}`;
}
