import type { Redis } from "ioredis";
import type { Backend, BackendContext } from "../backend.ts";
import { DubboError, messageOf } from "../errors.ts";
import { type DubboUrl, integer, isDynamic } from "../url.ts";
import { connect } from "./connection.ts";
import { createLayout } from "./layout.ts";
import { createSubscriptions } from "./subscriptions.ts";

/** A plain HDEL could remove a record that its owner has renewed since it was read. */
const DELETE_IF_UNCHANGED = `
  if redis.call("HGET", KEYS[1], ARGV[1]) == ARGV[2] then return redis.call("HDEL", KEYS[1], ARGV[1]) end
  return 0`;

export function createRedisBackend(context: BackendContext): Backend {
  const { address, warn } = context;
  const sessionMs = integer(address, "session", 60_000, 200);
  const layout = createLayout(address);
  const commands = connect(context);
  const subscriptions = createSubscriptions({ commands, layout, sessionMs, warn }, () => connect(context));
  /** The dynamic records by field, each with the expiry that was last written. */
  const leases = new Map<string, { key: string; expiresMs: number }>();
  /** Since when the upkeep has run without a fault, and on which opening of the connection. */
  let steady: { epoch: object; sinceMs: number } | undefined;
  let isBusy = false;
  let isClosed = false;

  async function renew(redis: Redis): Promise<void> {
    const renewals = [...leases].map(async ([field, lease]) => {
      const expiresMs = Date.now() + sessionMs;
      const isNew = (await redis.hset(lease.key, field, expiresMs)) === 1;
      // Java's readers drop a lapsed record, and look again only on a message.
      if (isNew || lease.expiresMs < Date.now()) await redis.publish(lease.key, "register");
      lease.expiresMs = expiresMs;
    });
    await Promise.all(renewals);
  }

  async function clean(redis: Redis): Promise<void> {
    for (const place of await layout.scan(redis)) {
      const key = layout.keyOf(place);
      const { entries } = await layout.read(redis, place);
      const expired = [...entries].filter(([, { expiresMs }]) => expiresMs < Date.now());
      const deletions = expired.map(([field, { value }]) => redis.eval(DELETE_IF_UNCHANGED, 1, key, field, value));
      if ((await Promise.all(deletions)).includes(1)) await redis.publish(key, "unregister");
    }
  }

  async function keepUp(): Promise<void> {
    const { redis } = commands;
    void commands.probe();
    void subscriptions.probe();
    if (redis.status !== "ready" || isBusy) return;
    isBusy = true;
    try {
      await renew(redis);
      if (steady?.epoch !== commands.epoch()) steady = { epoch: commands.epoch(), sinceMs: performance.now() };
      // After an outage every record looks expired, until its owner has had a turn to renew it.
      if (subscriptions.hasAdmin() && performance.now() - steady.sinceMs >= sessionMs / 2) await clean(redis);
    } catch (error) {
      steady = undefined;
      const message = `Could not renew or clean records at redis://${address.address}: ${messageOf(error)}`;
      if (!isClosed) warn(new DubboError("unavailable", message));
    } finally {
      isBusy = false;
    }
  }

  const timer = setInterval(keepUp, sessionMs / 2);

  async function register(record: DubboUrl): Promise<void> {
    const redis = await commands.ready();
    const [key, field, expiresMs] = [layout.keyOf(record), record.toFullString(), Date.now() + sessionMs];
    await Promise.all([redis.hset(key, field, expiresMs), redis.publish(key, "register")]);
    if (isDynamic(record)) leases.set(field, { key, expiresMs });
  }

  async function unregister(record: DubboUrl): Promise<void> {
    const [key, field] = [layout.keyOf(record), record.toFullString()];
    // First, so that the record expires even if the rest fails.
    leases.delete(field);
    const redis = await commands.ready();
    await Promise.all([redis.hdel(key, field), redis.publish(key, "unregister")]);
  }

  return {
    register,
    unregister,
    subscribe: subscriptions.subscribe,
    unsubscribe: subscriptions.unsubscribe,
    async close() {
      isClosed = true;
      clearInterval(timer);
      subscriptions.close();
      commands.close();
    },
  };
}
