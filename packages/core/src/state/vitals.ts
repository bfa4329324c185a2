import type { Clock } from "../lib/clock.ts";
import type { Log } from "../lib/log.ts";
import { CATCH_UP_MS, DISTRUST_CLOSES_MS, ORPHAN_SILENT_MS, PAUSE_MS, READ_SOCKETS_MS } from "../limits.ts";

/**
 * `uninformed` serves without having reached its peers, so it never answers "empty". `leaving` hands its clients
 * over, and `stopped` is its goodbye.
 */
export const NODE_STATES = ["starting", "uninformed", "ready", "leaving", "stopped"] as const;
export type NodeState = (typeof NODE_STATES)[number];

/** How well this node hears the other members. */
export interface Reach {
  /** At least half of the members that may be running are silent. */
  degraded: boolean;
  /** Some member may hold records that this node lacks. */
  missesMember: boolean;
  /** Some peer reports that it misses a member. */
  peerMissesMember: boolean;
  /** The copy of some owner that has not expired may lack its latest changes. */
  unsure: boolean;
}

const NEVER = Number.NEGATIVE_INFINITY;

/** This node's own condition, and what it may conclude from silence in that condition. */
export class Vitals {
  /** It has learnt what the cluster holds. */
  informed = false;
  readonly #clock: Clock;
  readonly #log: Log;
  #state: NodeState = "starting";
  #reach: Reach = { degraded: false, missesMember: false, peerMissesMember: false, unsure: false };
  #lookedAtMs: number;
  #stoodStillMs = 0;
  #resumedAtMs = NEVER;
  #troubledAtMs = NEVER;

  constructor(clock: Clock, log: Log) {
    this.#clock = clock;
    this.#log = log;
    this.#lookedAtMs = clock.nowMs();
  }

  get state(): NodeState {
    return this.#state;
  }

  get leaving(): boolean {
    return this.#state === "leaving" || this.#state === "stopped";
  }

  get degraded(): boolean {
    return this.#reach.degraded;
  }

  get missesMember(): boolean {
    return this.#reach.missesMember;
  }

  enter(state: NodeState): void {
    this.#look();
    this.#state = state;
  }

  update(reach: Reach): void {
    this.#look();
    if (reach.degraded && !this.degraded) this.#log.warn({}, "Degraded: at least half of the members are silent");
    if (!reach.degraded && this.degraded) this.#log.info({}, "No longer degraded");
    this.#reach = reach;
  }

  /** The time that orphans' deadlines run on. It stands still while this node is starting, paused or degraded. */
  deadlineClockMs(): number {
    return this.#look() - this.#stoodStillMs;
  }

  /** The time since `atMs`, or since this node's last pause if that is less: a pause renews every lease. */
  awakeSinceMs(atMs: number): number {
    return this.#look() - Math.max(atMs, this.#resumedAtMs);
  }

  /** After a pause, how much longer clients' calls should wait to show whether their callers have left. */
  holdCallsMs(): number {
    return Math.max(0, READ_SOCKETS_MS - this.awakeSinceMs(NEVER));
  }

  /** It is neither paused nor degraded, and has had time to catch up since it was. */
  hasRecovered(): boolean {
    return this.#look() - this.#troubledAtMs >= CATCH_UP_MS;
  }

  /** Whether a closed connection shows that its client is gone, and not that it fled from this node. */
  trustsCloses(): boolean {
    return this.#look() - this.#troubledAtMs >= DISTRUST_CLOSES_MS && !this.leaving;
  }

  seesWholeCluster(): boolean {
    return this.informed && !this.#reach.missesMember && this.hasRecovered();
  }

  mayMissRecords(): boolean {
    return this.#reach.missesMember || this.#reach.unsure || !this.informed || !this.hasRecovered();
  }

  /**
   * Whether to delete an own record whose client has been silent since `sinceMs`. The client may have moved to a
   * node that someone cannot hear, so this waits until all members are in touch, but not for ever.
   */
  mayRemove(sinceMs: number, graceMs: number): boolean {
    const silentMs = this.awakeSinceMs(sinceMs);
    if (silentMs < graceMs) return false;
    return (
      silentMs >= ORPHAN_SILENT_MS ||
      (this.hasRecovered() && !this.#reach.missesMember && !this.#reach.peerMissesMember)
    );
  }

  /**
   * Reads the clock, and detects a pause as a gap since the last reading, which the tick keeps short otherwise. Any
   * method may be the first to run after a pause, so each one reads the clock through here.
   */
  #look(): number {
    const nowMs = this.#clock.nowMs();
    const gapMs = nowMs - this.#lookedAtMs;
    this.#lookedAtMs = nowMs;
    const paused = gapMs > PAUSE_MS && this.#state !== "starting";
    if (paused || this.degraded || this.#state === "starting") this.#stoodStillMs += gapMs;
    if (paused || this.degraded) this.#troubledAtMs = nowMs;
    if (paused) {
      this.#resumedAtMs = nowMs;
      this.#log.warn({ pausedMs: Math.round(gapMs) }, "This node was paused; renewing every lease");
    }
    return nowMs;
  }
}
