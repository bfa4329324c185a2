// Holds every list that anyone was given against what was promised at the time.

export type Hosts = { ip: string; port: number; healthy: boolean }[];

export interface Entry {
  readonly address: string;
  readonly kind: string;
  /** `joining` and `leaving` last until a node acknowledges the call. A `dead` provider made no call. */
  state: "joining" | "live" | "leaving" | "left" | "dead";
  /** Since when every running node and every subscriber has reflected that state. */
  settledAtMs: number | undefined;
  /** Its registration had not settled when it ended. A node that lacks it may then have heard of neither. */
  endedEarly: boolean;
}

const healthByAddress = (hosts: Hosts) => new Map(hosts.map(({ ip, port, healthy }) => [`${ip}:${port}`, healthy]));

export function createLedger() {
  const startMs = performance.now();
  const entries: Entry[] = [];
  /** By address, the first list that lacked a settled provider or called it unhealthy. */
  const dropped = new Map<string, string>();
  /** By address, the first list that had a provider whose end was settled. */
  const revived = new Map<string, string>();
  /** By reader, how many of its lists were held against at least one promise. */
  const listsByReader = new Map<string, number>();

  return {
    entries,
    dropped,
    revived,
    listsByReader,
    listsChecked: () => [...listsByReader.values()].reduce((sum, count) => sum + count, 0),

    add(instance: { ip: string; port: number }, kind: string): Entry {
      const address = `${instance.ip}:${instance.port}`;
      const entry: Entry = { address, kind, state: "joining", settledAtMs: undefined, endedEarly: false };
      entries.push(entry);
      return entry;
    },

    move(entry: Entry, state: Entry["state"]): void {
      if (state === "leaving" || state === "dead") entry.endedEarly = entry.settledAtMs === undefined;
      Object.assign(entry, { state, settledAtMs: undefined });
    },

    check(reader: string, hosts: Hosts): void {
      const isAnyPromised = entries.some(({ settledAtMs }) => settledAtMs !== undefined);
      if (isAnyPromised) listsByReader.set(reader, (listsByReader.get(reader) ?? 0) + 1);
      const health = healthByAddress(hosts);
      for (const entry of entries) {
        const { address, kind, state } = entry;
        const seen = health.get(address);
        if (entry.endedEarly && seen !== undefined) entry.settledAtMs = undefined;
        if (entry.settledAtMs === undefined) continue;
        const findings = state === "live" ? dropped : revived;
        if (seen === (state === "live" ? true : undefined) || findings.has(address)) continue;
        const how = seen === undefined ? "missing" : seen ? "listed" : "unhealthy";
        const atMs = Math.round(performance.now() - startMs);
        findings.set(address, `${state} ${kind} provider ${address} was ${how} for ${reader} at ${atMs} ms`);
      }
    },

    /** Takes the current list of every running node and every subscriber. */
    settle(views: Hosts[]): void {
      const healths = views.map(healthByAddress);
      for (const entry of entries) {
        if (entry.state === "joining" || entry.state === "leaving") continue;
        const due = entry.state === "live" ? true : undefined;
        if (healths.every((health) => health.get(entry.address) === due)) entry.settledAtMs ??= performance.now();
      }
    },

    /** Withdraws the promise for the latest changes, until they settle again. */
    unsettleLast(durationMs: number): void {
      for (const entry of entries) {
        if ((entry.settledAtMs ?? -Infinity) > performance.now() - durationMs) entry.settledAtMs = undefined;
      }
    },
  };
}
