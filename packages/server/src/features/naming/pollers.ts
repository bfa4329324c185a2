import type { Clock, ServiceKey } from "@muster/core";
import { asLabel } from "../../lib/text.ts";
import type { Subscriber } from "./subscribers.ts";
import type { Poll } from "./udp-push.ts";

/** Three of the SDKs' polls. */
const LIFETIME_MS = 30_000;
const SWEEP_MS = 5_000;
const POLLERS_MAX = 20_000;

/** Who has lately asked for a list over HTTP without taking pushes. They are only named, never written to. */
export function createPollers(clock: Clock) {
  const byService = new Map<ServiceKey, Map<string, { subscriber: Subscriber; atMs: number }>>();
  let count = 0;

  function sweep(): void {
    for (const [service, pollers] of byService) {
      for (const [key, { atMs }] of pollers) if (clock.nowMs() - atMs >= LIFETIME_MS && pollers.delete(key)) count--;
      if (pollers.size === 0) byService.delete(service);
    }
    clock.after(SWEEP_MS, sweep);
  }
  clock.after(SWEEP_MS, sweep);

  return {
    polled(service: ServiceKey, filter: string, { sourceIp: ip, agent, app }: Poll): void {
      const clusters = asLabel(filter);
      const clientId = `${ip}#http${clusters && `#${clusters}`}`;
      const known = byService.get(service)?.get(clientId);
      if (known) known.atMs = clock.nowMs();
      if (known || count >= POLLERS_MAX) return;
      count++;
      const subscriber = { clientId, ip, port: 0, agent: asLabel(agent), app: asLabel(app) || "unknown", clusters };
      byService.set(service, (byService.get(service) ?? new Map()).set(clientId, { subscriber, atMs: clock.nowMs() }));
    },

    of: (service: ServiceKey): Subscriber[] =>
      [...(byService.get(service)?.values() ?? [])].map((one) => one.subscriber),
  };
}
