import type { Connection } from "./connection.ts";
import { MusterError } from "./errors.ts";
import type { Uplink } from "./uplink.ts";
import { backOffMs } from "./waiting.ts";

/**
 * Brings one piece of the server's state into line with the client's. It reads the client's state when it runs, and
 * never runs twice at once, so the last call wins. A failed run returns with back-off.
 */
export class SyncTask {
  /** Of the last run, if it failed. */
  error: MusterError | undefined;
  readonly #uplink: Uplink;
  readonly #run: (connection: Connection) => Promise<void>;
  readonly #onFailure: (error: MusterError, isFirst: boolean) => void;
  #due = false;
  #running = false;
  #stopped = false;
  #failures = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onFailure` hears of what a working node refused, and not of lost connections. */
  constructor(
    uplink: Uplink,
    run: (connection: Connection) => Promise<void>,
    onFailure: (error: MusterError, isFirst: boolean) => void,
  ) {
    this.#uplink = uplink;
    this.#run = run;
    this.#onFailure = onFailure;
  }

  /** Runs as soon as it can. Call it also for each new connection. */
  kick(): void {
    if (this.#stopped) return;
    this.#uplink.start();
    clearTimeout(this.#timer);
    this.#due = true;
    if (this.#running) return;
    this.#running = true;
    // Calls made in one turn go out together.
    queueMicrotask(() => this.#drain());
  }

  kickAfter(delayMs: number): void {
    clearTimeout(this.#timer);
    if (!this.#stopped) this.#timer = setTimeout(() => this.kick(), delayMs).unref();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  async #drain(): Promise<void> {
    while (this.#due && !this.#stopped && this.#uplink.connection) {
      const { connection } = this.#uplink;
      this.#due = false;
      try {
        await this.#run(connection);
        this.error = undefined;
        this.#failures = 0;
      } catch (error) {
        if (!(error instanceof MusterError)) throw error;
        if (connection.lost) continue;
        this.error = error;
        this.kickAfter(backOffMs(this.#failures++));
        this.#onFailure(error, this.#failures === 1);
      }
    }
    this.#running = false;
  }
}
