// Dubbo's layout: a hash at /root/interface/category, from each record's URL to its expiry by the writer's clock.
import type { Redis } from "ioredis";
import { messageOf, quote } from "../errors.ts";
import { ANY } from "../match.ts";
import { DubboUrl, isDynamic } from "../url.ts";

const SCAN_COUNT = 1_000;

/** What one hash holds the records of. */
export interface Place {
  interface: string;
  category: string;
}

export interface Entry {
  record: DubboUrl;
  /** As stored. */
  value: string;
  /** On the wall clock. Infinite for a record that is not dynamic. */
  expiresMs: number;
}

export type Layout = ReturnType<typeof createLayout>;

const escapeGlob = (text: string) => text.replace(/[\\*?[\]]/g, "\\$&");

export function createLayout(address: DubboUrl) {
  const root = (address.parameter("group") || "dubbo").replace(/^\/?/, "/").replace(/\/?$/, "/");
  const keyOf = (place: Place) => `${root}${place.interface}/${place.category}`;
  const patternOf = (name: string) => `${escapeGlob(name === ANY ? root : `${root}${name}/`)}*`;

  function placeOf(key: string): Place | undefined {
    const [, name, category] = /^(.+)\/(\w+)$/s.exec(key.slice(root.length)) ?? [];
    return name && category ? { interface: name, category } : undefined;
  }

  async function scan(redis: Redis): Promise<Place[]> {
    const keys = new Set<string>();
    for await (const page of redis.scanStream({ match: patternOf(ANY), count: SCAN_COUNT }))
      for (const key of page) keys.add(key);
    return [...keys].flatMap((key) => placeOf(key) ?? []);
  }

  /** The records of one hash by field, expired ones too, and what is wrong with the rest. */
  async function read(redis: Redis, place: Place): Promise<{ entries: Map<string, Entry>; faults: string[] }> {
    const entries = new Map<string, Entry>();
    const faults: string[] = [];
    const fields = await redis.hgetall(keyOf(place)).catch((error: Error) => {
      if (!error.message.startsWith("WRONGTYPE")) throw error;
      faults.push("the key is not a hash.");
      return {};
    });
    for (const [field, value] of Object.entries(fields)) {
      try {
        const record = DubboUrl.parse(field);
        if (!/^-?\d+$/.test(value)) faults.push(`${quote(field)} has the value ${quote(value)}, which is not a time.`);
        else if (keyOf(record) !== keyOf(place)) faults.push(`${quote(field)} belongs under another key.`);
        else entries.set(field, { record, value, expiresMs: isDynamic(record) ? Number(value) : Infinity });
      } catch (error) {
        faults.push(messageOf(error));
      }
    }
    return { entries, faults };
  }

  return { keyOf, patternOf, placeOf, scan, read };
}
