import { type Connection, isTransient } from "./connection.ts";
import { MusterError } from "./errors.ts";
import { Feed } from "./feed.ts";
import { SyncTask } from "./sync-task.ts";
import type { Follower, Uplink } from "./uplink.ts";

/** Something that a server is asked to keep this client informed of, for as long as anyone holds it. */
export abstract class Subscription<State extends { stale: boolean }> implements Follower {
  readonly feed = new Feed<State>();
  protected readonly uplink: Uplink;
  protected readonly task: SyncTask;
  #holders = 0;
  #askedOn: Connection | undefined;
  #forget = () => {};

  /** `what` completes "Could not …". */
  constructor(uplink: Uplink, what: string) {
    this.uplink = uplink;
    const onFailure = (error: MusterError, isFirst: boolean) => {
      // A node that refuses must not be overruled by the cache, but what is already served stays.
      if (isTransient(error) || this.feed.state) this.disconnected();
      if (!this.feed.state) this.feed.fail(error, !isTransient(error));
      else if (isFirst) uplink.context.warn(new MusterError(error.code, `Still trying to ${what}. ${error.message}`));
    };
    this.task = new SyncTask(uplink, (connection) => this.#sync(connection), onFailure);
  }

  /** Asks the server, and sets the feed from its answer. */
  protected abstract subscribe(connection: Connection): Promise<void>;
  protected abstract unsubscribe(connection: Connection): Promise<unknown>;
  /** The last known state, marked stale. */
  protected abstract cached(): State | undefined;

  /** Finds or makes the subscription under `key`, and keeps it there until every holder has released it. */
  static hold<S extends Subscription<{ stale: boolean }>>(all: Map<string, S>, key: string, create: () => S) {
    const held = all.get(key) ?? create();
    const { uplink } = held;
    uplink.context.closed.throwIfAborted();
    all.set(key, held);
    uplink.followers.add(held);
    held.#forget = () => {
      held.task.stop();
      all.delete(key);
      uplink.followers.delete(held);
    };
    if (held.#holders++ === 0) held.task.kick();
    if (uplink.status === "disconnected") held.disconnected();
    const release = () => {
      if (--held.#holders > 0) return;
      if (uplink.context.closed.aborted || !held.#askedOn || held.#askedOn.lost) return held.#forget();
      held.task.kick();
    };
    return { held, release };
  }

  connected(): void {
    this.task.kick();
  }

  disconnected(): void {
    const { state } = this.feed;
    const known = state ? { ...state, stale: true } : this.cached();
    if (known && !state?.stale) this.feed.set(known);
  }

  async #sync(connection: Connection): Promise<void> {
    if (this.#holders > 0) {
      this.#askedOn = connection;
      return this.subscribe(connection);
    }
    // Changes go unseen from here on, so a later holder must wait for a fresh answer.
    this.feed.state = undefined;
    this.feed.refused = false;
    // If this fails, the worst outcome is pushes that nobody reads.
    if (this.#askedOn === connection) await this.unsubscribe(connection).catch(() => {});
    this.#askedOn = undefined;
    if (this.#holders === 0) this.#forget();
  }
}
