// An owner and its records. Only this file changes an owner's presence, its contact and its generation.
import type { Publication, ServiceKey } from "./instance.ts";
import { newProgress, noteRevision, type Progress, startOver } from "./progress.ts";

/** The records of an owner are spread over this many buckets, each with its own digest. */
export const BUCKETS = 256;

/** What is known of how an owner ended, from least to most certain. */
export const DEPARTURES = ["unknown", "refused", "goodbye"] as const;
type Departure = (typeof DEPARTURES)[number];

/** Names one run of one member. */
export interface Identity {
  member: string;
  /** Random for each run, so the records of two runs never mix. */
  boot: number;
  /** Orders the runs of a member. It rises if the member lost its disk and started too low. */
  generation: number;
}

interface InTouch {
  /**
   * A tombstone normally leaves a live connection's record alone. While this owner was out of touch, though, its
   * provider may have moved and deregistered elsewhere. So tombstones up to this stamp hide its records as well.
   */
  outOfTouchUntilStamp: number;
}

type Presence =
  | ({ state: "live" } & InTouch)
  /** It is silent, has said goodbye or has restarted. Its records are orphans. */
  | { state: "lost" }
  /** Its orphans have ended. The entry stays, for its tombstones and so that no peer brings them back. */
  | { state: "expired" }
  /** It is heard again after it expired. Its copy stays empty until the news also restarts its deadline. */
  | ({ state: "returning" } & InTouch);

/** The latest message that any member has had from an owner. */
interface Contact {
  /** The owner's hybrid clock in that message. Only a higher one is news. */
  stamp: number;
  atMs: number;
  /** The same moment on the deadline clock. The deadlines of its orphans run from here. */
  deadlineFromMs: number;
  /** The owner said that it is out of touch with some member. */
  missesMember: boolean;
  departure: Departure;
}

interface Fields extends Identity {
  clients: Map<string, Client>;
  /** Per bucket, the XOR of its records' digests. */
  digests: Int32Array;
  progress: Progress;
  presence: Readonly<Presence>;
  contact: Contact;
  /** It is known only from a checkpoint, which may be far older than a cluster that kept running. */
  restored: boolean;
}

/** One run of one member, and the records that it wrote: this node's own, or its copy of another's. */
export interface Owner extends Readonly<Fields> {
  readonly contact: Readonly<Contact>;
}

/** A tombstone is a record like a client's, so that it replicates like one. Its one instance is only an address. */
export type ClientKind = "connection" | "heartbeat" | "tombstone";

/** One owner's record of one client. It exists while the client has a publication. */
export interface Client {
  readonly owner: Owner;
  readonly id: string;
  readonly kind: ClientKind;
  readonly bucket: number;
  /** The owner's revision at this record's last change. */
  revision: number;
  readonly publications: Map<ServiceKey, Publication>;
  /** The XOR of its publications' hashes. */
  contentHash: number;
  instanceCount: number;
  /** An upper bound of its size on the wire. */
  bytes: number;
}

/** What a node tells its peers, and its checkpoint, about an owner. Times are ages, so no clocks are compared. */
export interface OwnerStatus extends Identity {
  revision: number;
  watermark: number;
  heardStamp: number;
  missesMember: boolean;
  departure: Departure;
  expired: boolean;
  restored: boolean;
  /** The time since the last contact. */
  silentMs: number;
  /** The same on the deadline clock. */
  orphanedMs: number;
}

export function newOwner({ member, boot, generation }: Identity, { expired = false, restored = false } = {}): Owner {
  return {
    member,
    boot,
    generation,
    clients: new Map(),
    digests: new Int32Array(BUCKETS),
    progress: newProgress(),
    presence: { state: expired ? "returning" : "live", outOfTouchUntilStamp: 0 },
    contact: {
      stamp: -1,
      atMs: Number.NEGATIVE_INFINITY,
      deadlineFromMs: Number.POSITIVE_INFINITY,
      missesMember: false,
      departure: "unknown",
    },
    restored,
  };
}

/** Nobody hears from it, whether or not its orphans have ended. */
export function isLost({ presence }: Owner): boolean {
  return presence.state === "lost" || presence.state === "expired";
}

/** Its orphans have ended, and the copy takes none of its records back for now. */
export function hasExpired({ presence }: Owner): boolean {
  return presence.state === "expired" || presence.state === "returning";
}

/** Tombstones up to this stamp hide its connections' records. */
export function outOfTouchUntilStamp({ presence }: Owner): number {
  return "outOfTouchUntilStamp" in presence ? presence.outOfTouchUntilStamp : Number.POSITIVE_INFINITY;
}

export function becomeLost(owner: Fields): void {
  owner.presence = { state: hasExpired(owner) ? "expired" : "lost" };
}

/** It was out of touch until `stamp`, and is not any more. */
export function becomeInTouch(owner: Fields, stamp: number): void {
  owner.presence = { state: hasExpired(owner) ? "returning" : "live", outOfTouchUntilStamp: stamp };
}

export function becomeExpired(owner: Fields): void {
  owner.presence = { state: "expired" };
}

/** It has been running since it expired here, so the copy takes its records again. */
export function revive(owner: Fields): void {
  const { presence } = owner;
  owner.presence = presence.state === "returning" ? { ...presence, state: "live" } : { state: "lost" };
  startOver(owner.progress);
}

export function raiseGeneration(owner: Fields, generation: number): void {
  owner.generation = Math.max(owner.generation, generation);
}

/** The cluster vouches for it now, and not only a checkpoint. */
export function confirm(owner: Fields): void {
  owner.restored = false;
}

/** Keeps the more certain of what was known and this. */
export function noteDeparture({ contact }: Fields, departure: Departure): void {
  if (DEPARTURES.indexOf(departure) > DEPARTURES.indexOf(contact.departure)) contact.departure = departure;
}

/** Merges news of an owner, first-hand or not, and returns whether it told of a later contact. */
export function mergeStatus(owner: Fields, status: OwnerStatus, nowMs: number, deadlineClockMs: number): boolean {
  const { contact } = owner;
  if (!status.restored) confirm(owner);
  raiseGeneration(owner, status.generation);
  // The two nodes may count from different contacts. Both starts are moved to the later contact, and then the earlier
  // start wins, since a deadline that has run on any node has run. Time in transit only makes a start look later, so
  // a deadline does not shrink as the news goes from node to node.
  const laterMs = status.heardStamp - contact.stamp;
  const theirsFromMs = deadlineClockMs - status.orphanedMs + Math.max(0, -laterMs);
  contact.deadlineFromMs = Math.min(theirsFromMs, contact.deadlineFromMs + Math.max(0, laterMs));
  if (laterMs === 0) noteDeparture(owner, status.departure);
  if (laterMs <= 0) return false;
  contact.stamp = status.heardStamp;
  contact.atMs = Math.max(contact.atMs, nowMs - status.silentMs);
  contact.missesMember = status.missesMember;
  contact.departure = status.departure;
  noteRevision(owner.progress, status.revision);
  return true;
}
