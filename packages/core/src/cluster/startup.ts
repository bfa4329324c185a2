import { LOST_AFTER_MS, ORPHAN_GONE_MS, ORPHAN_SILENT_MS, START_ALONE_AFTER_MS } from "../limits.ts";
import { confirm, hasExpired, type OwnerStatus } from "../model/owner.ts";
import type { Context } from "../state/context.ts";
import type { NodeState } from "../state/vitals.ts";
import type { Membership, Peer } from "./membership.ts";
import type { Owners } from "./owners.ts";

export type Startup = ReturnType<typeof createStartup>;

/** The watermarks that a peer has reported. This node has that peer's snapshot once its own copies reach them. */
interface Target {
  informed: boolean;
  statuses: OwnerStatus[];
}

/** Decides when a node that has just started may serve, and when it may answer "empty". */
export function createStartup(context: Context, owners: Owners, membership: Membership, onServing: () => void) {
  const { clock, log, bus, self, vitals } = context;
  const startedAtMs = clock.nowMs();
  const targets = new Map<Peer, Target>();
  /**
   * Removes the records that came from checkpoints. It is set once a ready peer has answered, since that knows better.
   */
  let dropCheckpoint: (() => void) | undefined;

  function isMet({ statuses }: Target): boolean {
    return statuses.every(({ boot, watermark, expired }) => {
      const owner = owners.get(boot);
      return !owner || owner === self || owner.progress.watermark >= watermark || (expired && !hasExpired(owner));
    });
  }

  function enter(state: "uninformed" | "ready"): void {
    const wasStarting = vitals.state === "starting";
    vitals.enter(state);
    if (state === "ready") {
      vitals.informed = true;
      targets.clear();
      for (const owner of owners.all()) confirm(owner);
      bus.emit("NodeInformed", undefined);
    } else {
      log.warn(
        {},
        "Some members do not answer. Serving, but failing queries for services that this node does not hold",
      );
    }
    if (wasStarting) onServing();
  }

  function check(): void {
    if (vitals.informed || vitals.leaving) return;
    const peers = [...membership.peers.values()];
    const answering = [...targets].filter(([peer]) => peer.failures === 0 && peers.includes(peer));
    const met = answering.filter(([, target]) => isMet(target));
    const hasSnapshot = met.some(([, target]) => target.informed);
    const nobodyKnowsMore = peers.every((peer) => peer.refusing || met.some(([other]) => other === peer));
    const hasAllOnOffer = met.length === answering.length;
    const waitedMs = clock.nowMs() - startedAtMs;
    // By now a running node would have ended the silent members' orphans too.
    const silentOnesExpired = waitedMs >= ORPHAN_SILENT_MS && vitals.hasRecovered() && hasAllOnOffer;
    if (hasSnapshot || nobodyKnowsMore || silentOnesExpired) {
      // If the ready peer died before its snapshot was whole, the checkpoint's records stay for as long as orphans do.
      if (hasSnapshot) dropCheckpoint?.();
      else if (dropCheckpoint) clock.after(ORPHAN_GONE_MS, dropCheckpoint);
      enter("ready");
    } else if (vitals.state === "starting" && waitedMs >= START_ALONE_AFTER_MS && hasAllOnOffer) {
      enter("uninformed");
    }
  }

  bus.on("OwnerPulled", check);

  return {
    check,

    /** Returns the statuses to learn from. No checkpoint may bring back what a running cluster has dropped. */
    heardFrom(peer: Peer, state: NodeState, offered: OwnerStatus[]): OwnerStatus[] {
      const informed = state === "ready";
      if (informed && !vitals.informed) dropCheckpoint ??= owners.setRestoredAside();
      // A peer that is still starting may know a lost owner from the running cluster. Learning that status would clear
      // the `restored` flag here, and this node's checkpoint of the owner would then outlive the snapshot that replaces
      // it.
      const wouldConfirmCheckpoint = ({ boot, restored, silentMs }: OwnerStatus) =>
        !restored && silentMs >= LOST_AFTER_MS && owners.get(boot)?.restored;
      const trustsCheckpoints = !vitals.informed && !dropCheckpoint;
      const statuses = offered.filter((one) => (trustsCheckpoints ? !wouldConfirmCheckpoint(one) : !one.restored));
      if (vitals.informed) return statuses;
      // Each watermark of the target stays at the peer's first answer. A busy cluster would outrun a moving target for
      // ever.
      const earlier = targets.get(peer);
      const first = new Map(
        earlier?.informed === informed ? earlier.statuses.map((one) => [one.boot, one.watermark]) : [],
      );
      const capped = statuses.map((one) => ({
        ...one,
        watermark: Math.min(one.watermark, first.get(one.boot) ?? one.watermark),
      }));
      targets.set(peer, { informed, statuses: capped });
      return statuses;
    },
  };
}
