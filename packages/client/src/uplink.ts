// Keeps one module connected to some node.
import { type Body, Connection, isTransient, type Module } from "./connection.ts";
import type { Context } from "./context.ts";
import { MusterError } from "./errors.ts";
import { CONNECTION_SETTLED_MS, HAND_OVER_MS, OLD_CONNECTIONS_MAX } from "./limits.ts";
import type { Server } from "./settings.ts";
import type { WaitOptions } from "./types.ts";
import { backOffMs, Changes, checkTimeout, sleep, until, withDeadline } from "./waiting.ts";

/** State that a server holds for a connection, and that must be sent again on the next. */
export interface Follower {
  connected(): void;
  /** Every server has been tried, and none answered. */
  disconnected?(): void;
  /** Until this is true, the old connections stay open. */
  isRedone?(): boolean;
}

/** Outlives its connections: when one is lost, it makes the next, and has its followers send their state again. */
export class Uplink {
  status: "idle" | "connecting" | "connected" | "reconnecting" | "disconnected" = "idle";
  connection: Connection | undefined;
  /** The latest reason for having no connection. */
  error: MusterError | undefined;
  /** Earlier connections. Their nodes may still list this client's instances, and would drop them at a close. */
  readonly old = new Set<Connection>();
  readonly followers = new Set<Follower>();
  readonly pushHandlers = new Map<string, (connection: Connection, body: Body) => void>();
  readonly changes = new Changes();
  readonly context: Context;
  readonly #module: Module;
  readonly #onStatus: (uplink: Uplink) => void;
  readonly #earlier: Uplink | undefined;
  readonly #stopped = new AbortController();
  #nextIndex: number;
  /** The latest old connection that holds everything. A run of short-lived ones does not push it out. */
  #lastComplete: Connection | undefined;
  #handOverTimer: NodeJS.Timeout | undefined;

  /** `earlier` is an uplink that has already found out which servers answer. */
  constructor(module: Module, context: Context, onStatus: (uplink: Uplink) => void, earlier?: Uplink) {
    this.#earlier = earlier;
    this.#module = module;
    this.context = context;
    this.#onStatus = onStatus;
    this.#nextIndex = Math.floor(Math.random() * context.settings.servers.length);
  }

  start(): void {
    if (this.status !== "idle" || this.#stopped.signal.aborted) return;
    this.status = this.#earlier?.status === "disconnected" ? "disconnected" : "connecting";
    this.error = this.#earlier?.error;
    const known = this.#earlier?.connection?.server;
    if (known) this.#nextIndex = this.context.settings.servers.indexOf(known);
    this.#stayConnected().catch((error) => {
      if (!this.#stopped.signal.aborted) throw error;
    });
  }

  /** Runs a caller's call under its deadline. `what` completes "Could not …". */
  call<T>(
    what: string,
    options: WaitOptions | undefined,
    work: (signal: AbortSignal) => Promise<T>,
    lastError?: () => MusterError | undefined,
  ): Promise<T> {
    const { settings, closed } = this.context;
    const timeoutMs = checkTimeout(options?.timeoutMs ?? settings.timeoutMs);
    const late = () => {
      const cause = this.error ?? lastError?.();
      const code = cause?.code ?? "unavailable";
      return new MusterError(
        code,
        `Could not ${what} within ${timeoutMs} ms. ${cause?.message ?? "No node answered."}`,
      );
    };
    return withDeadline(timeoutMs, [closed, options?.signal], late, work);
  }

  /** Tries `attempt` through failures and reconnects. A value from `fallBack` is better than waiting out an outage. */
  async request<T>(
    what: string,
    options: WaitOptions | undefined,
    attempt: (connection: Connection, signal: AbortSignal) => Promise<T>,
    fallBack?: () => T | undefined,
  ): Promise<T> {
    let lastError: MusterError | undefined;
    const persist = async (signal: AbortSignal) => {
      this.start();
      for (let failures = 0; ; ) {
        const { connection } = this;
        try {
          if (connection) return await until(attempt(connection, signal), signal);
        } catch (error) {
          if (signal.aborted || !isTransient(error)) throw error;
          lastError = error;
          if (connection?.lost) continue;
        }
        const known = connection || this.status === "disconnected" ? fallBack?.() : undefined;
        if (known !== undefined) return known;
        if (this.error?.code === "unauthenticated") throw this.error;
        await (connection ? sleep(backOffMs(failures++), signal) : this.changes.next(signal));
      }
    };
    return this.call(what, options, persist, () => lastError).catch((error) => {
      return (isTransient(error) ? fallBack?.() : undefined) ?? Promise.reject(error);
    });
  }

  /** Closes the old connections a little after the new one holds all that they did. */
  checkHandOver(): void {
    if (this.old.size === 0 || !this.connection || this.#handOverTimer || !this.#isRedone()) return;
    this.#handOverTimer = setTimeout(() => this.#closeOld(), HAND_OVER_MS);
  }

  /** Turns to the cache without waiting for the rest of the round. */
  giveUpWaiting(): void {
    if (!this.connection) this.#setStatus("disconnected");
  }

  stop(): void {
    this.#stopped.abort();
    this.#closeOld();
    this.connection?.close();
    this.connection = undefined;
  }

  #isRedone(): boolean {
    for (const follower of this.followers) if (follower.isRedone?.() === false) return false;
    return true;
  }

  #closeOld(): void {
    this.#cancelHandOver();
    for (const connection of this.old) connection.close();
    this.old.clear();
  }

  #cancelHandOver(): void {
    clearTimeout(this.#handOverTimer);
    this.#handOverTimer = undefined;
  }

  async #stayConnected(): Promise<never> {
    const { servers } = this.context.settings;
    const { signal } = this.#stopped;
    for (let failures = 0; ; ) {
      // A whole round of the servers comes before each pause.
      if (failures > 0 && failures % servers.length === 0) await sleep(backOffMs(failures / servers.length), signal);
      const server = servers[this.#nextIndex++ % servers.length] as Server;
      try {
        await this.#open(server);
      } catch (error) {
        if (!(error instanceof MusterError) || signal.aborted) throw error;
        this.error = error;
        if (++failures >= servers.length) this.#setStatus("disconnected");
        continue;
      }
      const openedAtMs = performance.now();
      while (this.connection) await this.changes.next(signal);
      failures = performance.now() - openedAtMs < CONNECTION_SETTLED_MS ? failures + 1 : 0;
    }
  }

  async #open(server: Server): Promise<void> {
    const { settings, login } = this.context;
    const { signal } = this.#stopped;
    await until(login.token(server), signal);
    signal.throwIfAborted();
    const connection = new Connection(server, {
      module: this.#module,
      settings,
      login,
      onPush: (from, type, body) => this.#onPush(from, type, body),
      onLost: (lost, why, moveTo) => this.#onLost(lost, why, moveTo),
    });
    try {
      await connection.handshake(signal);
      signal.throwIfAborted();
    } catch (error) {
      connection.close();
      throw error instanceof MusterError ? error : connection.lost;
    }
    this.connection = connection;
    this.error = undefined;
    this.#setStatus("connected");
    this.checkHandOver();
  }

  #onPush(connection: Connection, type: string, body: Body): boolean {
    const handle = this.pushHandlers.get(type);
    try {
      if (connection === this.connection) handle?.(connection, body);
    } catch (error) {
      if (!(error instanceof MusterError)) throw error;
      this.context.warn(error);
    }
    return handle !== undefined;
  }

  #onLost(connection: Connection, why: MusterError, moveTo?: { host: string; port: number }): void {
    if (connection !== this.connection) return;
    // Only a server from the caller's list is trusted with this client's credentials.
    const { servers } = this.context.settings;
    const asked = servers.findIndex(({ host, port }) => host === moveTo?.host && port === moveTo.port);
    if (asked >= 0) this.#nextIndex = asked;
    this.#cancelHandOver();
    if (this.old.size === 0 || this.#isRedone()) this.#lastComplete = connection;
    this.old.add(connection);
    const surplus = this.old.size > OLD_CONNECTIONS_MAX && [...this.old].find((one) => one !== this.#lastComplete);
    if (surplus && this.old.delete(surplus)) surplus.close();
    this.connection = undefined;
    this.error = why;
    this.#setStatus("reconnecting");
  }

  #setStatus(status: "connected" | "reconnecting" | "disconnected"): void {
    const changed = status !== this.status;
    this.status = status;
    this.changes.notify();
    if (!changed) return;
    this.#onStatus(this);
    if (status === "reconnecting") return;
    for (const follower of this.followers) follower[status]?.();
  }
}
