import { ApiError, serviceKey } from "@muster/core";
import { brokenPromise } from "./broken-promise.ts";
import type { Host } from "./host.ts";
import type { World } from "./world.ts";

const READY_WITHIN_MS = 10_000;
const UNREGISTERED = serviceKey({ namespace: "public", group: "DEFAULT_GROUP", name: "never-registered" });

function answersEmpty({ node }: Host): boolean {
  try {
    return node.directory.instances(UNREGISTERED).length === 0;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

/**
 * The other promises bind only a node that says it is ready. So that claim is judged too, from both sides: a node may
 * not make it before it can know what the cluster holds, and must make it soon after it has every means to.
 */
export class ReadinessChecker {
  #world: World;
  /** By run, since when a node that is not ready has had those means. */
  #ableSinceMs = new WeakMap<Host["process"], number>();

  constructor(world: World) {
    this.#world = world;
  }

  checkNoneIsEarly(): void {
    for (const host of this.#world.hosts) {
      if (!host.serving || host.knowledge.couldKnowAll(host.peers)) continue;
      if (answersEmpty(host)) throw brokenPromise(this.#world, 5, `${host.id} answers "empty" without knowing`);
      if (host.claimsToKnow) throw brokenPromise(this.#world, 5, `${host.id} is ready without knowing`);
    }
  }

  checkNoneIsLate(): void {
    const { hosts, scheduler } = this.#world;
    for (const host of hosts) {
      if (!host.isWorking || host.claimsToKnow || !this.#canLearnAll(host)) {
        this.#ableSinceMs.delete(host.process);
        continue;
      }
      const sinceMs = this.#ableSinceMs.get(host.process) ?? scheduler.nowMs;
      this.#ableSinceMs.set(host.process, sinceMs);
      if (scheduler.nowMs - sinceMs > READY_WITHIN_MS)
        throw brokenPromise(this.#world, 3, `${host.id} is not ready, though nothing keeps it from its peers`);
    }
  }

  /** It reaches a ready peer, or every peer either answers it or refuses connections. */
  #canLearnAll(host: Host): boolean {
    const { hosts, network } = this.#world;
    const peers = hosts.filter(({ id }) => host.peers.includes(id));
    const answers = (peer: Host) => network.carriesAll(host, peer) && peer.isWorking && peer.peers.includes(host.id);
    const refuses = (peer: Host) => network.carriesAll(host, peer) && !peer.isUp && !peer.vanished;
    return (
      peers.some((peer) => answers(peer) && peer.claimsToKnow) || peers.every((peer) => answers(peer) || refuses(peer))
    );
  }
}
