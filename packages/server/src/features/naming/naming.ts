import type { Node } from "@muster/core";
import type { Store } from "@muster/store";
import type { Logger } from "pino";
import type { ServerOptions } from "../../options.ts";
import type { PeerClient } from "../../ports/peers/peer-client.ts";
import { createClientViews } from "./client-views.ts";
import { startHealthChecks } from "./health-checks.ts";
import { createOverrides } from "./overrides.ts";
import { createPollers } from "./pollers.ts";
import { createRefusals } from "./refused-calls.ts";
import { createRegistry } from "./registry.ts";
import { createServices } from "./services.ts";
import { createStoredNaming } from "./stored.ts";
import { createSwitches } from "./switches.ts";
import { createUdpPush } from "./udp-push.ts";
import { startUpkeep } from "./upkeep.ts";

export type Naming = ReturnType<typeof createNaming>;

interface Parts {
  node: Node;
  store: Store;
  peers: PeerClient;
  options: Pick<ServerOptions, "host" | "udpPush" | "probeLinkLocal" | "limits">;
  log: Logger;
}

const STORE_POLL_MS = 100;

/** The naming operations behind every adapter: `core`'s, joined with the store's. Create it before the store opens. */
export function createNaming({ node, store, peers, options, log }: Parts) {
  const { host, udpPush, probeLinkLocal, limits } = options;
  const stored = createStoredNaming(node, store);
  const services = createServices(node, stored, limits);
  const overrides = createOverrides(node, stored, limits);
  const registry = createRegistry(node, stored, services, overrides, limits);
  const switches = createSwitches(node, store);
  const clients = createClientViews(node, stored, peers);
  const udp = createUdpPush(node, host, udpPush, log);

  function followStore(): void {
    const loaded = !store.exists || store.isLoaded();
    node.directory.setStoreLoaded(loaded);
    if (!loaded) node.clock.after(STORE_POLL_MS, followStore);
  }

  return {
    node,
    services,
    overrides,
    registry,
    switches,
    clients,
    udp,
    pollers: createPollers(node.clock),
    refusals: createRefusals(node),

    /** Call it once the store has tried to open. */
    start(): void {
      followStore();
      if (!store.exists) return;
      startHealthChecks(node, stored, registry, {
        isEnabled: () => switches.values.healthCheckEnabled,
        probeLinkLocal,
      });
      startUpkeep(node, stored);
    },
  };
}
