import { setTimeout as sleep } from "node:timers/promises";
import { type Limits, Rate, tooManyCalls } from "../limits.ts";

/** What an SDK sends to restore its state after a reconnect. Some never repeat it, so it is delayed and not refused. */
const REPLAY = /^(Batch)?InstanceRequest$|^Subscribe|^Config(BatchListen|Query)Request$|FuzzyWatchRequest$/;
/** The Python SDK replays up to 30 s after it connects. */
const REPLAY_WITHIN_MS = 60_000;
const DELAYED_MAX = 1_000;
/** An SDK whose health check is refused reconnects, which would only add to the load. */
const FREE_HEALTH_CHECK_EVERY_MS = 1_000;
const REFUSALS_MAX = 1_000;
const REFUSALS_WITHIN_MS = 10_000;

/** Holds one connection to its rate of calls. */
export class Pacing {
  readonly #limits: Limits;
  readonly #rate: Rate;
  #replaysUntilMs = performance.now() + REPLAY_WITHIN_MS;
  #healthCheckedAtMs = Number.NEGATIVE_INFINITY;
  #queue: Promise<void> = Promise.resolve();
  #delayed = 0;
  #refusals = 0;
  #refusalsSinceMs = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
    this.#rate = new Rate(limits);
  }

  /** It goes on calling however often it is refused. */
  get isFlooding(): boolean {
    return this.#refusals >= REFUSALS_MAX;
  }

  #refused(): void {
    const nowMs = performance.now();
    if (nowMs - this.#refusalsSinceMs > REFUSALS_WITHIN_MS) [this.#refusals, this.#refusalsSinceMs] = [0, nowMs];
    this.#refusals++;
  }

  /** For a message that has no answer, and so cannot be refused. It still counts towards a flood. */
  count(): void {
    if (this.#rate.take() === undefined) this.#refused();
  }

  /** Gives a promise if the call must wait for its turn, and throws if it is refused. */
  admit(type: string): Promise<void> | undefined {
    const nowMs = performance.now();
    if (type === "HealthCheckRequest" && nowMs - this.#healthCheckedAtMs >= FREE_HEALTH_CHECK_EVERY_MS) {
      this.#healthCheckedAtMs = nowMs;
      return undefined;
    }
    const mayWait = nowMs < this.#replaysUntilMs && this.#delayed < DELAYED_MAX && REPLAY.test(type);
    const waitMs = this.#rate.take(mayWait ? Number.POSITIVE_INFINITY : 0);
    if (waitMs === undefined) {
      this.#refused();
      throw tooManyCalls(this.#limits);
    }
    if (waitMs === 0 && this.#delayed === 0) return undefined;
    // A replay that the limit stretches is still a replay.
    if (mayWait) this.#replaysUntilMs += waitMs / (this.#delayed + 1);
    this.#delayed++;
    this.#queue = this.#queue.then(async () => {
      const leftMs = nowMs + waitMs - performance.now();
      if (leftMs >= 1) await sleep(leftMs, undefined, { ref: false });
      this.#delayed--;
    });
    return this.#queue;
  }
}
