import { LOST_AFTER_MS, ORPHAN_GONE_MS, ORPHAN_SILENT_MS, TOMBSTONE_MS } from "../limits.ts";
import type { Publication } from "../model/instance.ts";
import {
  becomeExpired,
  becomeInTouch,
  becomeLost,
  type ClientKind,
  hasExpired,
  type Identity,
  isLost,
  mergeStatus,
  newOwner,
  type Owner,
  type OwnerStatus,
  revive,
} from "../model/owner.ts";
import { updateSynced } from "../model/progress.ts";
import type { Clients } from "../state/clients.ts";
import type { Context } from "../state/context.ts";

export type Owners = ReturnType<typeof createOwners>;

/** Every owner that this node knows of: who is alive, who is lost, and when a lost one's orphans end. */
export function createOwners(context: Context, clients: Clients, isMember: (member: string) => boolean) {
  const { clock, hybrid, log, bus, self, vitals } = context;
  const byBoot = new Map<number, Owner>([[self.boot, self]]);
  /** Expired owners that still have orphans, because those records asked for a longer grace than the owner's. */
  const lingering = new Set<Owner>();

  /** The highest generation among the other runs of the same member. */
  function rivalGeneration({ member, boot }: Identity): number {
    let highest = 0;
    for (const other of byBoot.values()) {
      if (other.member === member && other.boot !== boot) highest = Math.max(highest, other.generation);
    }
    return highest;
  }

  const isSuperseded = (owner: Identity) => rivalGeneration(owner) > owner.generation;
  const isReplaced = (owner: Identity) => !isMember(owner.member) || isSuperseded(owner);
  const orphanedMs = (owner: Owner) => vitals.deadlineClockMs() - owner.contact.deadlineFromMs;

  /**
   * How long an owner's orphans stay. The clients of an owner that is gone must move, so a short time is enough. An
   * owner that is only silent may be cut off and still serving them.
   */
  function graceMs(owner: Owner): number {
    return owner.contact.departure !== "unknown" || isReplaced(owner) ? ORPHAN_GONE_MS : ORPHAN_SILENT_MS;
  }

  function updatePresence(owner: Owner): void {
    const { atMs, departure } = owner.contact;
    const lost = clock.nowMs() - atMs >= LOST_AFTER_MS || departure === "goodbye" || isSuperseded(owner);
    if (lost === isLost(owner)) return;
    if (lost) becomeLost(owner);
    // A tombstone from the time of its absence goes on hiding a record, until the owner has probed that client and
    // given the record a new stamp.
    else becomeInTouch(owner, hybrid.stamp());
    bus.emit("OwnerPresenceChanged", { owner });
    const { member, generation } = owner;
    if (!lost) log.info({ member, generation }, "A member is back");
    else if (owner.clients.size > 0) log.warn({ member, generation }, "A member is lost; its records stay as orphans");
  }

  function keeps(owner: Owner, kind: ClientKind, publications: Iterable<Publication>): boolean {
    if (!hasExpired(owner) || kind === "tombstone") return true;
    const stays = [...publications].some(({ graceMs }) => graceMs > ORPHAN_GONE_MS && !isOver(owner, graceMs));
    if (stays) lingering.add(owner);
    return stays;
  }

  function endOrphans(owner: Owner): void {
    lingering.delete(owner);
    for (const client of owner.clients.values()) {
      if (!keeps(owner, client.kind, client.publications.values())) clients.remove(owner, client.id);
    }
  }

  function unlist(owner: Owner): void {
    byBoot.delete(owner.boot);
    lingering.delete(owner);
  }

  function removeRecords(owner: Owner): void {
    for (const id of owner.clients.keys()) clients.remove(owner, id);
  }

  function isOver(owner: Owner, graceMs: number): boolean {
    if (!isLost(owner) || !vitals.hasRecovered() || vitals.state === "starting") return false;
    // While a member is out of touch, the owner's clients may have registered there unseen. Ending the orphans on time
    // would then drop live providers, so they get the long deadline.
    return orphanedMs(owner) >= (vitals.missesMember ? Math.max(graceMs, ORPHAN_SILENT_MS) : graceMs);
  }

  function statusOf(owner: Owner): OwnerStatus {
    const own = owner === self;
    return {
      member: owner.member,
      boot: owner.boot,
      generation: owner.generation,
      revision: owner.progress.revision,
      watermark: owner.progress.watermark,
      departure: owner.contact.departure,
      expired: hasExpired(owner),
      restored: owner.restored,
      heardStamp: own ? hybrid.stamp() : owner.contact.stamp,
      missesMember: own ? vitals.missesMember : owner.contact.missesMember,
      silentMs: own ? 0 : clock.nowMs() - owner.contact.atMs,
      orphanedMs: own ? 0 : orphanedMs(owner),
    };
  }

  /** Takes in news of an owner, first-hand or not. Returns nothing for this node and for one long forgotten. */
  function learn(status: OwnerStatus): Owner | undefined {
    if (status.boot === self.boot) return undefined;
    let owner = byBoot.get(status.boot);
    if (!owner) {
      if (status.silentMs >= TOMBSTONE_MS && isReplaced(status)) return undefined;
      owner = newOwner(status, status);
      byBoot.set(owner.boot, owner);
    }
    const isNews = mergeStatus(owner, status, clock.nowMs(), vitals.deadlineClockMs());
    if (isNews && hasExpired(owner) && !status.expired && orphanedMs(owner) < graceMs(owner)) {
      revive(owner);
      lingering.delete(owner);
    }
    updatePresence(owner);
    return owner;
  }

  return {
    all: (): IterableIterator<Owner> => byBoot.values(),
    get: (boot: number): Owner | undefined => byBoot.get(boot),
    statuses: (): OwnerStatus[] => [...byBoot.values()].map(statusOf),
    statusOf,
    learn,
    rivalGeneration,
    /**
     * Whether to hold a record of this owner. Of an expired one, only tombstones and orphans with a longer grace stay.
     */
    keeps,

    /** A member's latest run. */
    newestOf(member: string): Owner | undefined {
      let newest: Owner | undefined;
      for (const owner of byBoot.values()) {
        if (owner.member !== member) continue;
        if (!newest || (owner.generation - newest.generation || owner.contact.stamp - newest.contact.stamp) > 0)
          newest = owner;
      }
      return newest;
    },

    /**
     * Forgets the owners that are known only from checkpoints, so that a ready peer's knowledge can replace them. Their
     * records stay listed until the returned function is called.
     */
    setRestoredAside(): () => void {
      const restored = [...byBoot.values()].filter((owner) => owner.restored);
      for (const owner of restored) unlist(owner);
      return () => {
        for (const owner of restored) removeRecords(owner);
      };
    },

    /** Notes who has fallen silent, and how far each copy has caught up. */
    observe(): void {
      for (const owner of byBoot.values()) {
        if (owner === self) continue;
        updatePresence(owner);
        updateSynced(owner.progress, owner.contact.atMs);
      }
      if (vitals.hasRecovered()) return;
      // This node's own clients may have fled from it, so tombstones from this time hide its own records too.
      becomeInTouch(self, hybrid.stamp());
      bus.emit("OwnerPresenceChanged", { owner: self });
    },

    expire(): void {
      for (const owner of byBoot.values()) {
        if (!hasExpired(owner) && isOver(owner, graceMs(owner))) {
          becomeExpired(owner);
          const before = owner.clients.size;
          endOrphans(owner);
          const { member, generation } = owner;
          const clients = before - owner.clients.size;
          if (clients > 0) log.warn({ member, generation, clients }, "A lost member's orphans have ended");
        } else if (lingering.has(owner)) {
          endOrphans(owner);
        } else if (
          isLost(owner) &&
          clock.nowMs() - owner.contact.atMs >= TOMBSTONE_MS &&
          vitals.hasRecovered() &&
          isReplaced(owner)
        ) {
          unlist(owner);
          removeRecords(owner);
        }
      }
    },
  };
}
