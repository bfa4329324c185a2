import { BUCKETS, type Client } from "../naming/client.ts";

/** What is known of how an owner ended, from least to most certain. */
export const DEPARTURES = ["unknown", "refused", "goodbye"] as const;
type Departure = (typeof DEPARTURES)[number];

/** Names one run of one member. */
export type Identity = Pick<Owner, "member" | "boot" | "generation">;

/** One run of one member, and the records that it wrote: this node's own, or its copy of another's. */
export interface Owner {
  readonly member: string;
  /** Random for each run, so the records of two runs never mix. */
  readonly boot: number;
  /** Orders the runs of a member. It rises if the member lost its disk and started too low. */
  generation: number;

  readonly clients: Map<string, Client>;
  /** Per bucket, the XOR of its records' digests. */
  readonly digests: Int32Array;
  /** Whether they matched the owner's at the last VERIFY. */
  digestsAgree: boolean | undefined;
  /** The owner's revision counter, as last heard. */
  revision: number;
  /** The copy holds every change up to this revision. */
  watermark: number;
  /** The highest revision that anything in the copy reflects. */
  ahead: number;
  /** The revisions at which records were seen to be absent, where that is above the watermark. */
  readonly deletedAt: Map<string, number>;
  /** The unbroken run of lane batches that this node has received, from one revision to another. */
  lane: { from: number; to: number } | undefined;

  /** The owner's clock in the latest message that any member has had from it. Only a higher one is news. */
  heardStamp: number;
  heardAtMs: number;
  /** The same moment on the deadline clock, which stands still while this node is in trouble. */
  orphanedAtMs: number;
  /** The copy holds all that the owner had at this time. */
  syncedAtMs: number;
  /** A revision that the copy has yet to reach, and when the owner was heard to be there. */
  goal: { revision: number; atMs: number } | undefined;
  /** The owner said that it is out of touch with some member. */
  missesMember: boolean;
  departure: Departure;
  /** Its records are orphans. */
  lost: boolean;
  /** Its orphans have ended. The entry stays, for its tombstones and so that no peer brings them back. */
  expired: boolean;
  /** It is known only from a checkpoint, which may be far older than a cluster that kept running. */
  restored: boolean;
  /** Tombstones stamped up to here hide its connections' records too, because it was out of touch at the time. */
  outOfTouchUntilStamp: number;
}

/** What a node tells its peers, and its checkpoint, about an owner. Times are ages, so no clocks are compared. */
export interface OwnerStatus
  extends Pick<
    Owner,
    | "member"
    | "boot"
    | "generation"
    | "revision"
    | "watermark"
    | "heardStamp"
    | "missesMember"
    | "departure"
    | "expired"
    | "restored"
  > {
  silentMs: number;
  orphanedMs: number;
}

export function newOwner({ member, boot, generation }: Identity): Owner {
  return {
    member,
    boot,
    generation,
    clients: new Map(),
    digests: new Int32Array(BUCKETS),
    digestsAgree: undefined,
    revision: 0,
    watermark: 0,
    ahead: 0,
    deletedAt: new Map(),
    lane: undefined,
    heardStamp: -1,
    heardAtMs: Number.NEGATIVE_INFINITY,
    orphanedAtMs: Number.POSITIVE_INFINITY,
    syncedAtMs: Number.NEGATIVE_INFINITY,
    goal: undefined,
    missesMember: false,
    departure: "unknown",
    lost: false,
    expired: false,
    restored: false,
    outOfTouchUntilStamp: 0,
  };
}
