// Puts one entry of the timeline into words, instance by instance.
import { addressKey, hostAndPort, type Instance, metadataEntries, type TimelineEntry } from "@muster/core";
import type { AnswerOf } from "@muster/protocol/operator-api";

interface Told {
  instance: Instance;
  kind: AnswerOf<"explain">["events"][number]["kind"];
  detail: string;
}

const CHANGES_NAMED_MAX = 5;
const VALUE_LENGTH_MAX = 40;

const quoted = (text: string) =>
  JSON.stringify(text.length > VALUE_LENGTH_MAX ? `${text.slice(0, VALUE_LENGTH_MAX)}…` : text);

function metadataChanges(before: string, after: string): string[] {
  if (before === after) return [];
  const [old, now] = [new Map(metadataEntries(before)), new Map(metadataEntries(after))];
  return [...new Set([...old.keys(), ...now.keys()])].flatMap((key) => {
    const [from, to] = [old.get(key), now.get(key)];
    if (from === to) return [];
    const change =
      to === undefined ? "removed" : from === undefined ? `= ${quoted(to)}` : `${quoted(from)} → ${quoted(to)}`;
    return `metadata ${quoted(key)} ${change}`;
  });
}

function sentence(parts: string[]): string {
  const more = parts.length - CHANGES_NAMED_MAX;
  const text = [...parts.slice(0, CHANGES_NAMED_MAX), ...(more > 0 ? [`and ${more} more`] : [])].join(", ");
  return text && `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

function tellChange(before: Instance, instance: Instance): Told[] {
  const told: Told[] = [];
  const detail = sentence([
    ...(before.weight === instance.weight ? [] : [`weight ${before.weight} → ${instance.weight}`]),
    ...(before.id === instance.id ? [] : [`id ${quoted(before.id)} → ${quoted(instance.id)}`]),
    ...metadataChanges(before.metadata, instance.metadata),
  ]);
  if (detail) told.push({ instance, kind: "changed", detail });
  if (before.healthy !== instance.healthy)
    told.push({ instance, kind: instance.healthy ? "healthy" : "unhealthy", detail: "" });
  if (before.enabled !== instance.enabled)
    told.push({ instance, kind: instance.enabled ? "enabled" : "disabled", detail: "" });
  return told;
}

function tellNew(instance: Instance): Told {
  const { enabled, healthy, weight } = instance;
  const flaws = [!enabled && "as disabled", !healthy && "as unhealthy", weight === 0 && "with weight 0"];
  return { instance, kind: "registered", detail: sentence(flaws.filter((flaw) => flaw !== false)) };
}

function tellGone(instance: Instance, successor: Instance | undefined): Told {
  if (!successor) return { instance, kind: "deregistered", detail: "The client's new list leaves it out." };
  const detail =
    hostAndPort(successor) === hostAndPort(instance)
      ? `It has moved to cluster ${successor.cluster}.`
      : `The same connection registered ${hostAndPort(successor)} in its place.`;
  return { instance, kind: "replaced", detail };
}

export function tell({ kind, before, after }: TimelineEntry, isWanted: (instance: Instance) => boolean): Told[] {
  if (kind !== "set") return after.filter(isWanted).map((instance) => ({ instance, kind, detail: "" }));
  const old = new Map(before.map((one) => [addressKey(one), one]));
  const now = new Set(after.map(addressKey));
  const successor = after.find((one) => !old.has(addressKey(one)));
  const gone = before.filter((one) => isWanted(one) && !now.has(addressKey(one)));
  const held = after.filter(isWanted).flatMap((one) => {
    const earlier = old.get(addressKey(one));
    return earlier ? tellChange(earlier, one) : tellNew(one);
  });
  return [...gone.map((one) => tellGone(one, successor)), ...held];
}
