// From the entries of each node's timeline to one list of events in words.
import {
  addressKey,
  hostAndPort,
  type Instance,
  metadataEntries,
  type Node,
  serviceName,
  type TimelineEntry,
} from "@muster/core";
import { TimelineEvent } from "@muster/protocol/operator-api";
import { z } from "zod";
import { concerns, isAt, type Subject } from "./subject.ts";

export const StampedEvent = TimelineEvent.extend({ stamp: z.number() });
type StampedEvent = z.infer<typeof StampedEvent>;
type Kind = StampedEvent["kind"];

interface Told {
  instance: Instance;
  kind: Kind;
  detail: string;
}

/** Per member. */
const EVENTS_MAX = 1_000;
const CHANGES_NAMED_MAX = 5;
const VALUE_LENGTH_MAX = 40;
/** What several nodes each see for themselves. */
const WITNESSED = new Set<Kind>(["orphaned", "orphan-expired", "unhealthy", "beats-expired"]);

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

function tell({ kind, before, after }: TimelineEntry, isWanted: (instance: Instance) => boolean): Told[] {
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

/** This node's latest events about a subject, oldest first. */
export function localEvents({ timeline, self }: Node, subject: Subject) {
  const entries = timeline.entries();
  const newestFirst: StampedEvent[] = [];
  const isThere = (instance: Instance) => isAt(subject, instance);
  for (let at = entries.length - 1; at >= 0 && newestFirst.length <= EVENTS_MAX; at--) {
    const entry = entries[at] as TimelineEntry;
    const { stamp, atMs, by, note, before, after } = entry;
    if (entry.service !== subject.service && !after.some(isThere) && !before.some(isThere)) continue;
    const { namespace, group, name: service } = serviceName(entry.service);
    for (const { instance, kind, detail } of tell(entry, (one) => concerns(subject, entry.service, one)).reverse()) {
      const { ip, port, cluster } = instance;
      const words = `${detail} ${note}`.trim();
      newestFirst.push({
        namespace,
        group,
        service,
        ip,
        port,
        cluster,
        stamp,
        atMs,
        member: self.member,
        kind,
        by,
        detail: words,
      });
    }
  }
  return { events: newestFirst.slice(0, EVENTS_MAX).reverse(), truncated: newestFirst.length > EVENTS_MAX };
}

/** The members' events in order. What several saw appears once, and so does a refusal that is repeated. */
export function mergeEvents(parts: StampedEvent[][]): z.infer<typeof TimelineEvent>[] {
  type Run = { event: StampedEvent; members: Set<string>; times: number };
  const runs = new Set<Run>();
  const latest = new Map<string, Run>();
  for (const event of parts.flat().sort((a, b) => a.stamp - b.stamp)) {
    const { namespace, group, service, kind, by, detail, member } = event;
    const key = JSON.stringify([namespace, group, service, addressKey(event), by]);
    const last = latest.get(key);
    const isSame = last?.event.kind === kind && (WITNESSED.has(kind) || last.event.detail === detail);
    if (isSame && kind === "refused") {
      // The latest stands for them all, since it tells whether the client is still trying.
      runs.delete(last);
      runs.add(Object.assign(last, { event, times: last.times + 1 }));
    } else if (isSame && (WITNESSED.has(kind) || kind === "changed") && !last.members.has(member)) {
      last.members.add(member);
    } else {
      const run = { event, members: new Set([member]), times: 1 };
      runs.add(run);
      latest.set(key, run);
    }
  }
  return [...runs].map(({ event: { stamp: _, ...event }, times }) =>
    times > 1 ? { ...event, detail: `${event.detail} (${times} times)` } : event,
  );
}
