import { ApiError, type HeartbeatCall, type HeartbeatResult, type Instance } from "@muster/core";
import type { Host } from "./host.ts";
import { SdkConnection } from "./sdk-connection.ts";
import type { World } from "./world.ts";

const BEAT_INTERVAL_MS = 5_000;
const HTTP_TIMEOUT_MS = 3_000;

/** `closed` exits and its sockets close; `vanished` stops without a word. */
export type Wish = "registered" | "deregistered" | "closed" | "vanished";

/** An application with one instance. Its port tells it from all others. */
export abstract class Provider {
  abstract readonly kind: "connection" | "heartbeat";
  readonly service: string;
  readonly port: number;
  wish: Wish = "registered";
  /** A node has acknowledged its last call. */
  acknowledged = false;
  version = 0;
  protected readonly world: World;

  constructor(world: World, service: string) {
    this.world = world;
    this.service = service;
    this.port = 1000 + world.providers.length;
    world.providers.push(this);
  }

  get isRunning(): boolean {
    return this.wish === "registered" || this.wish === "deregistered";
  }

  get instance(): Instance {
    const { port, version } = this;
    const metadata = `{"version":"${version}"}`;
    return { ip: "127.0.0.1", port, cluster: "DEFAULT", id: "", weight: 1, healthy: true, enabled: true, metadata };
  }

  /** Registers, with other metadata than before unless `same`. */
  register({ same = false } = {}): void {
    if (!same) this.version++;
    this.want("registered");
  }

  want(wish: Wish): void {
    this.world.trace(`provider ${this.port} (${this.kind}) is ${wish}, version ${this.version}`);
    const before = this.wish;
    this.wish = wish;
    this.acknowledged = !this.isRunning;
    this.world.checker.wishChanged(this, before);
    this.act();
  }

  /** Notes an answer to a call that was made for this wish and version. */
  protected answered(wish: Wish, version: number, host: Host): void {
    this.world.trace(`provider ${this.port} is acknowledged as ${wish} by ${host.id}`);
    if (wish === this.wish && version === this.version) this.acknowledged = true;
    this.world.checker.reached(this);
  }

  protected abstract act(): void;
}

export class ConnectionProvider extends Provider {
  readonly kind = "connection";
  readonly sdk: SdkConnection;
  /** The socket on which it last registered. */
  registeredOn: SdkConnection["socket"];

  constructor(world: World, service: string, host?: Host) {
    super(world, service);
    this.sdk = new SdkConnection(world, host, {
      redo: () => (this.wish === "registered" || !this.acknowledged) && this.act(),
      onLeft: (left) => world.checker.left(this, left),
    });
  }

  /** The node on which it registered still has its connection, and can answer on it. */
  get isHeldByNode(): boolean {
    const socket = this.registeredOn;
    if (!socket || socket !== this.sdk.socket || this.sdk.frozen) return false;
    return socket.process.alive && !socket.process.paused && socket.host.clientCuts === 0;
  }

  protected act(): void {
    const { wish, version, service, instance, sdk } = this;
    if (wish === "vanished") sdk.frozen = true;
    if (wish === "closed") sdk.end();
    if (!this.isRunning) return;
    sdk.call(
      ({ connections }, connection) =>
        wish === "registered"
          ? connections.register(connection, service, [instance])
          : connections.deregister(connection, service, instance),
      (_result, socket) => {
        this.registeredOn = socket;
        this.answered(wish, version, socket.host);
      },
    );
  }
}

export interface BeatOptions {
  /** Picks the node for each call. By default it keeps to one until that fails. */
  route?: (last: Host, failed: boolean) => Host;
  light?: boolean;
}

/** An HTTP SDK. It makes one call at a time, and tries another node when one fails. */
export class HeartbeatProvider extends Provider {
  readonly kind = "heartbeat";
  #host: Host;
  #busy = false;
  #route: NonNullable<BeatOptions["route"]>;
  #beat: HeartbeatCall["kind"];

  constructor(world: World, service: string, host = world.random.pick(world.hosts), options: BeatOptions = {}) {
    super(world, service);
    this.#host = host;
    this.#route =
      options.route ??
      ((last, failed) => (failed ? (world.random.pickIfAny(world.hosts.filter((one) => one !== last)) ?? last) : last));
    this.#beat = options.light ? "light-beat" : "full-beat";
    world.scheduler.after(0, () => this.act());
    world.scheduler.every(BEAT_INTERVAL_MS, () => this.wish === "registered" && this.act());
  }

  protected act(): void {
    const { wish, version } = this;
    if (this.#busy || !this.isRunning || (this.acknowledged && wish !== "registered")) return;
    const kind = wish === "deregistered" ? "deregister" : this.acknowledged ? this.#beat : "register";
    const host = this.#host;
    this.#busy = true;
    this.#send(host, { kind, service: this.service, instance: this.instance }, (result) => {
      this.#busy = false;
      this.#host = this.#route(host, !result);
      if (result?.found === false && this.wish === "registered") this.acknowledged = false;
      else if (result && kind === this.#beat) this.world.checker.reached(this);
      else if (result) this.answered(wish, version, host);
      if (!result || !this.acknowledged) this.act();
    });
  }

  #send(host: Host, call: HeartbeatCall, done: (result: HeartbeatResult | undefined) => void): void {
    const { scheduler } = this.world;
    let waiting = true;
    const finish = (result?: HeartbeatResult | ApiError) => {
      if (!waiting) return;
      waiting = false;
      done(result instanceof ApiError ? undefined : result);
    };
    scheduler.after(HTTP_TIMEOUT_MS, finish);
    if (host.vanished || host.clientCuts > 0) return;
    if (!host.serving && !host.process.paused) {
      scheduler.after(50, finish);
      return;
    }
    const { node } = host;
    host.admit(
      () => waiting,
      () => node.heartbeatCall(call, (result) => scheduler.after(1, () => finish(result))),
    );
  }
}
