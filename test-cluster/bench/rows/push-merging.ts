import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../connection.ts";
import { defineRow, second } from "../row.ts";
import {
  AFTER_SUBSCRIBE_MS,
  assertHosts,
  freshName,
  instance,
  listIn,
  query,
  register,
  subscribe,
  weightAt,
} from "../workload.ts";

const CHANGES = 1_000;
const PROVIDERS = 10;
/** Most of the second, since a shorter burst would be easier to merge. */
const BURST_MS = 950;
/** Longer than a push can be delayed, so that a late one is counted too. */
const QUIET_MS = 1_000;

export const pushMerging = defineRow({
  name: "push-merging",
  title: "1,000 changes to one service on A within a second, as a subscriber on B sees them",
  on: "muster",
  figures: {
    burst: { label: "time to make the changes", unit: "ms", goals: [{ atMost: 1_000 }] },
    pushes: { label: "pushes received", unit: "", goals: [{ atMost: 50 }] },
    last: { label: "last register call to the final list", unit: "ms" },
  },
  warmUp: { figure: "burst", secondsMax: 15 },

  async sample({ clients, servers, size, record }) {
    const service = freshName("merging");
    const providers = await clients.connectMany(servers[0], PROVIDERS);
    const subscriber = await clients.connect(second(servers));
    await subscribe(subscriber, service);
    await sleep(AFTER_SUBSCRIBE_MS);
    const pushes: { json: Buffer; atMs: number }[] = [];
    subscriber.onPush = (json) => pushes.push({ json, atMs: performance.now() });

    const changes = size(CHANGES, 100);
    const finalRev = changes / PROVIDERS;
    const startMs = performance.now();
    let lastCallAtMs = startMs;
    async function change(provider: Connection, at: number): Promise<void> {
      for (let rev = 1; rev <= finalRev; rev++) {
        const waitMs = startMs + (((rev - 1) * PROVIDERS + at) / changes) * BURST_MS - performance.now();
        if (waitMs > 0) await sleep(waitMs);
        lastCallAtMs = performance.now();
        await register(provider, service, instance(at, rev));
      }
    }
    await Promise.all(providers.map(change));
    const burstMs = performance.now() - startMs;

    const lastHosts = () => pushes.slice(-1).flatMap(({ json }) => listIn(json).hosts);
    const isFinal = ({ weight }: { weight?: number }) => weight === weightAt(finalRev);
    await clients.untilNone("last changes have not been pushed", () => PROVIDERS - lastHosts().filter(isFinal).length);
    await sleep(size(QUIET_MS, 0));
    const expected = providers.map((_, at) => instance(at, finalRev));
    assertHosts(lastHosts(), expected);
    assertHosts(await query(subscriber, service), expected);
    record("burst", burstMs);
    record("pushes", pushes.length);
    record("last", (pushes.at(-1)?.atMs ?? Number.NaN) - lastCallAtMs);
  },
});
