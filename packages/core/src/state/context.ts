import type { Clock, HybridClock } from "../lib/clock.ts";
import type { EventBus } from "../lib/event-bus.ts";
import type { Log } from "../lib/log.ts";
import type { Owner } from "../model/owner.ts";
import type { Events } from "./events.ts";
import type { Stats } from "./stats.ts";
import type { Timeline } from "./timeline.ts";
import type { Vitals } from "./vitals.ts";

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
