import type { Context } from "../context.ts";
import { LOST_AFTER_MS, ORPHAN_GONE_MS, ORPHAN_SILENT_MS, TOMBSTONE_MS } from "../limits.ts";
import type { ClientKind } from "../naming/client.ts";
import type { Clients } from "../naming/clients.ts";
import type { Publication } from "../naming/model.ts";
import { DEPARTURES, type Identity, newOwner, type Owner, type OwnerStatus } from "./owner.ts";

export type Owners = ReturnType<typeof createOwners>;

/** Every owner that this node knows of: who is alive, who is lost, and when a lost one's orphans end. */
export function createOwners(context: Context, clients: Clients, isMember: (member: string) => boolean) {
  const { clock, hybrid, log, bus, self, vitals } = context;
  const byBoot = new Map<number, Owner>([[self.boot, self]]);
  /** Expired owners that still have records with a longer grace of their own. */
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
  const orphanedMs = (owner: Owner) => vitals.deadlineClockMs() - owner.orphanedAtMs;

  /** One that is gone has no clients left. One that is only silent may be cut off and still serving them. */
  function graceMs(owner: Owner): number {
    return owner.departure !== "unknown" || isReplaced(owner) ? ORPHAN_GONE_MS : ORPHAN_SILENT_MS;
  }

  function setOutOfTouchUntil(owner: Owner, upTo: number): void {
    owner.outOfTouchUntilStamp = upTo;
    bus.emit("OwnerPresenceChanged", { owner });
  }

  function updateLost(owner: Owner): void {
    const lost =
      clock.nowMs() - owner.heardAtMs >= LOST_AFTER_MS || owner.departure === "goodbye" || isSuperseded(owner);
    if (lost === owner.lost) return;
    owner.lost = lost;
    // What a tombstone hid while the owner was away stays hidden, until the owner has probed and restamped it.
    setOutOfTouchUntil(owner, lost ? Number.POSITIVE_INFINITY : hybrid.stamp());
    const { member, generation } = owner;
    if (!lost) log.info({ member, generation }, "A member is back");
    else if (owner.clients.size > 0) log.warn({ member, generation }, "A member is lost; its records stay as orphans");
  }

  function keeps(owner: Owner, kind: ClientKind, publications: Iterable<Publication>): boolean {
    if (!owner.expired || kind === "tombstone") return true;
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
    if (!owner.lost || !vitals.hasRecovered() || vitals.state === "starting") return false;
    // Its clients may have moved to a member whose records this node lacks, so it waits for those.
    return orphanedMs(owner) >= (vitals.missesMember ? Math.max(graceMs, ORPHAN_SILENT_MS) : graceMs);
  }

  function updateSynced(owner: Owner): void {
    if (owner.goal && owner.watermark >= owner.goal.revision) {
      owner.syncedAtMs = owner.goal.atMs;
      owner.goal = undefined;
    }
    if (owner.watermark >= owner.revision) owner.syncedAtMs = owner.heardAtMs;
    else owner.goal ??= { revision: owner.revision, atMs: owner.heardAtMs };
  }

  function statusOf(owner: Owner): OwnerStatus {
    const own = owner === self;
    return {
      member: owner.member,
      boot: owner.boot,
      generation: owner.generation,
      revision: owner.revision,
      watermark: owner.watermark,
      departure: owner.departure,
      expired: owner.expired,
      restored: owner.restored,
      heardStamp: own ? hybrid.stamp() : owner.heardStamp,
      missesMember: own ? vitals.missesMember : owner.missesMember,
      silentMs: own ? 0 : clock.nowMs() - owner.heardAtMs,
      orphanedMs: own ? 0 : orphanedMs(owner),
    };
  }

  /** Takes in news of an owner, first-hand or not. Returns nothing for this node and for one long forgotten. */
  function learn(status: OwnerStatus): Owner | undefined {
    if (status.boot === self.boot) return undefined;
    let owner = byBoot.get(status.boot);
    if (!owner) {
      if (status.silentMs >= TOMBSTONE_MS && isReplaced(status)) return undefined;
      owner = { ...newOwner(status), expired: status.expired, restored: status.restored };
      byBoot.set(owner.boot, owner);
    }
    owner.restored &&= status.restored;
    owner.generation = Math.max(owner.generation, status.generation);
    // Both ages are moved to the later contact, and the larger wins: a deadline that ran on any node has run.
    // Time in transit only makes an age look smaller, so this cannot creep from node to node.
    const laterMs = status.heardStamp - owner.heardStamp;
    const theirsAtMs = vitals.deadlineClockMs() - status.orphanedMs + Math.max(0, -laterMs);
    owner.orphanedAtMs = Math.min(theirsAtMs, owner.orphanedAtMs + Math.max(0, laterMs));
    if (laterMs === 0) {
      if (DEPARTURES.indexOf(status.departure) > DEPARTURES.indexOf(owner.departure))
        owner.departure = status.departure;
    } else if (laterMs > 0) {
      owner.heardStamp = status.heardStamp;
      owner.heardAtMs = Math.max(owner.heardAtMs, clock.nowMs() - status.silentMs);
      owner.revision = Math.max(owner.revision, status.revision);
      owner.missesMember = status.missesMember;
      owner.departure = status.departure;
      if (owner.expired && !status.expired && orphanedMs(owner) < graceMs(owner)) {
        // The copy has been emptied, so all of it must be fetched again.
        Object.assign(owner, { expired: false, watermark: 0, lane: undefined });
        lingering.delete(owner);
      }
    }
    updateLost(owner);
    return owner;
  }

  return {
    all: (): IterableIterator<Owner> => byBoot.values(),
    get: (boot: number): Owner | undefined => byBoot.get(boot),
    statuses: (): OwnerStatus[] => [...byBoot.values()].map(statusOf),
    statusOf,
    learn,
    rivalGeneration,
    /** Whether a record of this owner belongs here, which after its deadline few do. */
    keeps,

    /** A member's latest run. */
    newestOf(member: string): Owner | undefined {
      let newest: Owner | undefined;
      for (const owner of byBoot.values()) {
        if (owner.member !== member) continue;
        if (!newest || (owner.generation - newest.generation || owner.heardStamp - newest.heardStamp) > 0)
          newest = owner;
      }
      return newest;
    },

    /** Forgets the owners that checkpoints brought back. Their records stay listed until the result is called. */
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
        updateLost(owner);
        updateSynced(owner);
      }
      if (!vitals.hasRecovered()) setOutOfTouchUntil(self, hybrid.stamp());
    },

    expire(): void {
      for (const owner of byBoot.values()) {
        if (!owner.expired && isOver(owner, graceMs(owner))) {
          owner.expired = true;
          const before = owner.clients.size;
          endOrphans(owner);
          const { member, generation } = owner;
          const clients = before - owner.clients.size;
          if (clients > 0) log.warn({ member, generation, clients }, "A lost member's orphans have ended");
        } else if (lingering.has(owner)) {
          endOrphans(owner);
        } else if (
          owner.lost &&
          clock.nowMs() - owner.heardAtMs >= TOMBSTONE_MS &&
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
