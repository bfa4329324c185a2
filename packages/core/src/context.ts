import type { Clock, HybridClock } from "./clock.ts";
import type { Owner } from "./cluster/owner.ts";
import type { Vitals } from "./cluster/vitals.ts";
import type { EventBus } from "./event-bus.ts";
import type { Events } from "./events.ts";
import type { Log } from "./log.ts";
import type { Stats } from "./stats.ts";
import type { Timeline } from "./timeline/timeline.ts";

/** What every part of one node shares. */
export interface Context {
  clock: Clock;
  hybrid: HybridClock;
  log: Log;
  bus: EventBus<Events>;
  /** This run of this node, as the owner of its own records. */
  self: Owner;
  vitals: Vitals;
  stats: Stats;
  timeline: Timeline;
}
