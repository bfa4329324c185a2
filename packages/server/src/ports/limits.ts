import { ApiError } from "@muster/core";

/** The limits that an operator can change. Each is a flag: `maxPolls` is `--max-polls`. */
export interface Limits {
  maxMessageBytes: number;
  maxBodyBytes: number;
  maxNesting: number;
  maxMetadataLength: number;
  maxInstancesPerClient: number;
  maxSubscriptionsPerClient: number;
  maxConnections: number;
  maxPolls: number;
  maxCallsPerSecond: number;
}

/** Names the limit and its flag, for the caller to pass on to an operator. */
export function limitText(limits: Limits, name: keyof Limits): string {
  return `the limit is ${limits[name]} (--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)})`;
}

export const tooManyCalls = (limits: Limits) =>
  new ApiError("overloaded", `This client makes too many calls a second: ${limitText(limits, "maxCallsPerSecond")}.`);

export const tooManyConnections = (limits: Limits) =>
  new ApiError(
    "unavailable",
    `This node has too many connections: ${limitText(limits, "maxConnections")}. Try another.`,
  );

/** Connections past the limit are told so, but only this many at a time. Further ones are closed unanswered. */
export const CONNECTIONS_REFUSED_MAX = 1_000;

/** A client that has been quiet may make this many seconds' worth of calls at once. */
const BURST_MS = 2_000;

/** One client's rate of calls. */
export class Rate {
  /** When its calls so far will have been paid for. */
  #paidUpAtMs = 0;
  readonly #costMs: number;

  constructor({ maxCallsPerSecond }: Limits) {
    this.#costMs = 1000 / maxCallsPerSecond;
  }

  get isIdle(): boolean {
    return this.#paidUpAtMs <= performance.now();
  }

  /** Counts a call and returns how long it must wait. If that is over `patienceMs`, it returns nothing and counts none. */
  take(patienceMs = 0): number | undefined {
    const nowMs = performance.now();
    const paidUpAtMs = Math.max(nowMs, this.#paidUpAtMs) + this.#costMs;
    const waitMs = Math.max(0, paidUpAtMs - nowMs - BURST_MS);
    if (waitMs > patienceMs) return undefined;
    this.#paidUpAtMs = paidUpAtMs;
    return waitMs;
  }
}
