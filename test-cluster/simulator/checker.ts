import { ApiError } from "@muster/core";
import { hasExpired, isLost } from "@muster/core/testing";
import type { Host } from "./host.ts";
import type { ConnectionProvider, Provider, Wish } from "./providers.ts";
import type { World } from "./world.ts";

/** What the promises demand for one provider, from what has happened to it. */
interface Standing {
  /** Every running node has shown its last wish, and no exception has applied since. */
  settledAtMs: number | undefined;
  /** The revisions that every node must reach for that. */
  awaited?: { boot: number; revision: number }[];
  wishedAtMs: number;
  acknowledgedAtMs: number | undefined;
  /** When a running node last had it. */
  reachedAtMs: number;
  excusedUntilMs: number;
}

/** The shortest orphan deadline, less the time that it takes to notice a silent member. */
const REACH_A_NODE_WITHIN_MS = 13_000;
const CUT_OFF_MAX_MS = 170_000;
const CALL_IN_FLIGHT_MS = 3_000;
const CHECKPOINT_LAG_MS = 5_000;

/** By when a provider is gone from every node: with no fault in the last 35 s, and after the last fault.
 * A fault can swallow a close, which then takes a failed probe and an orphan's time. */
const DEADLINES_MS = {
  connection: { deregistered: [1_000, 22_000], closed: [1_000, 45_000], vanished: [20_000, 45_000] },
  heartbeat: { deregistered: [1_000, 32_000], closed: [32_000, 35_000], vanished: [32_000, 35_000] },
};

function describeRecords({ node }: Host, { service, port }: Provider): string {
  const records = [...(node.parts.index.get(service)?.publishers ?? [])].filter(
    ([, { instances }]) => instances[0].port === port,
  );
  const describe = ([{ owner, revision }, { orphan }]) =>
    `${owner.member}'s of generation ${owner.generation}, revision ${revision}${orphan ? ", flagged" : ""}`;
  return records.map(describe).join("; ") || "no record";
}

/** Judges the cluster from outside, by the lists that its nodes would give, after every event that changes one. */
export class Checker {
  #world: World;
  #standings = new Map<Provider, Standing>();
  #changed = new Set<string>();
  #troubleAtMs = 0;
  #recoveredAtMs = 0;
  #troubleSinceMs = 0;
  #unwellAtMs = new Map<Host, number>();
  #savedUntilMs = new Map<Host, number>();

  constructor(world: World) {
    this.#world = world;
    world.scheduler.afterEach = () => this.#changed.size > 0 && this.#checkChanged();
    world.scheduler.every(500, () => this.#checkAll());
  }

  get #nowMs(): number {
    return this.#world.scheduler.nowMs;
  }

  started(host: Host): void {
    this.noteTrouble();
    host.node.parts.bus.on("ServiceChanged", ({ service }) => this.#changed.add(service));
    host.node.parts.bus.on("NodeInformed", () => {
      for (const { service } of this.#world.providers) this.#changed.add(service);
    });
  }

  stopped(host: Host, lostDisk: boolean): void {
    this.noteTrouble();
    if (lostDisk) this.#savedUntilMs.delete(host);
    else if (host.hasSaved) this.#savedUntilMs.set(host, this.#nowMs);
    const { hosts } = this.#world;
    // Orphan deadlines run from the peers' last contact with the owner, which a partition may have ended long ago.
    for (const { node } of hosts.filter((other) => other !== host && other.isUp)) {
      const owner = node.parts.owners.get(host.node.self.boot);
      for (const [provider, standing] of owner && isLost(owner) ? this.#standings : []) {
        if ((provider as ConnectionProvider).registeredOn?.node !== host.node) continue;
        standing.reachedAtMs = Math.min(standing.reachedAtMs, this.#nowMs - (node.clock.nowMs() - owner.contact.atMs));
      }
    }
    if (hosts.some((other) => other.isUp && other.node.parts.vitals.informed && !other.node.vitals.leaving)) return;
    // Now the cluster knows only its checkpoints, and the oldest may be the first to come back.
    const oldestMs = Math.min(...hosts.map((one) => this.#savedUntilMs.get(one) ?? Number.NEGATIVE_INFINITY));
    for (const [provider, standing] of this.#standings) {
      if (!(standing.settledAtMs <= oldestMs - CHECKPOINT_LAG_MS)) this.excuse(provider, 35_000);
    }
  }

  /** `noticed` says that the trouble lasted long enough for the node to count as unwell. */
  wasUnwell(host: Host, noticed: boolean): void {
    this.noteTrouble();
    this.#recoveredAtMs = this.#nowMs;
    if (noticed) this.#unwellAtMs.set(host, this.#nowMs);
  }

  noteTrouble(): void {
    if (this.#nowMs - this.#troubleAtMs > 5_000) this.#troubleSinceMs = this.#nowMs;
    this.#troubleAtMs = this.#nowMs;
  }

  wishChanged(provider: Provider, before: Wish): void {
    const standing = this.#standingOf(provider);
    const staysListed = provider.wish === "registered" && before === "registered";
    Object.assign(standing, { wishedAtMs: this.#nowMs, acknowledgedAtMs: undefined, awaited: undefined });
    if (!staysListed) standing.settledAtMs = undefined;
  }

  reached(provider: Provider): void {
    this.#standingOf(provider).reachedAtMs = this.#nowMs;
  }

  /** A provider has left a node. If that node was well, then its own connection broke, and it may be dropped. */
  left(provider: Provider, host: Host): void {
    const { isUp, process, clientCuts, node } = host;
    const unwell =
      !isUp ||
      process.paused ||
      clientCuts > 0 ||
      node.vitals.leaving ||
      this.#nowMs - this.#unwellAtMs.get(host) < 25_000;
    if (!unwell) this.excuse(provider, 20_000);
    else if (isUp && (process.paused || clientCuts > 0)) this.#awaitVerdict(provider, host, process);
  }

  /** Lifts the promises from a provider for a while, and until it has settled anew. */
  excuse(provider: Provider, durationMs: number): void {
    const standing = this.#standingOf(provider);
    standing.settledAtMs = undefined;
    standing.awaited = undefined;
    standing.excusedUntilMs = Math.max(standing.excusedUntilMs, this.#nowMs + durationMs);
  }

  /** Trouble that ends before the node can notice it leaves a broken connection to a well node. */
  #awaitVerdict(provider: Provider, host: Host, process: Host["process"]): void {
    if (!process.alive) return;
    if (process.paused || host.clientCuts > 0)
      this.#world.scheduler.after(100, () => this.#awaitVerdict(provider, host, process));
    else if (!(this.#nowMs - this.#unwellAtMs.get(host) < 1_000)) this.excuse(provider, 20_000);
  }

  #standingOf(provider: Provider): Standing {
    const nowMs = this.#nowMs;
    const fresh = {
      settledAtMs: undefined,
      acknowledgedAtMs: undefined,
      wishedAtMs: nowMs,
      reachedAtMs: nowMs,
      excusedUntilMs: 0,
    };
    if (!this.#standings.has(provider)) this.#standings.set(provider, fresh);
    return this.#standings.get(provider);
  }

  #listedBy({ service, port }: Provider): Host[] {
    return this.#world.hosts.filter(
      (host) => host.isUp && host.node.index.list(service).some((one) => one.port === port),
    );
  }

  #checkChanged(): void {
    for (const provider of this.#world.providers) if (this.#changed.has(provider.service)) this.#check(provider);
    this.#changed.clear();
  }

  #checkAll(): void {
    const { hosts, network, providers } = this.#world;
    const isTroubled = (host: Host) => host.vanished || (host.isUp && !host.isReady);
    if (!network.isWhole || hosts.some(isTroubled)) this.noteTrouble();
    for (const provider of providers) {
      const { sdk, registeredOn } = provider as ConnectionProvider;
      const holder =
        registeredOn && registeredOn === sdk.socket && registeredOn.process.alive && !sdk.frozen
          ? registeredOn
          : undefined;
      if (holder && !holder.process.paused && holder.host.clientCuts === 0) this.reached(provider);
      this.#check(provider);
    }
    for (const host of hosts) if (host.serving && !host.node.parts.vitals.informed) this.#checkAdmitsIgnorance(host);
  }

  #checkAdmitsIgnorance(host: Host): void {
    for (const { service } of this.#world.providers) {
      try {
        if (host.node.directory.instances(service).length === 0)
          this.#fail(5, `${host.id} answers "empty" without knowing`);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
      }
    }
  }

  #check(provider: Provider): void {
    const standing = this.#standingOf(provider);
    const nowMs = this.#nowMs;
    const { port, wish, kind } = provider;
    const wanted = wish === "registered";
    if (provider.acknowledged) standing.acknowledgedAtMs ??= nowMs;
    if (wanted && nowMs - standing.reachedAtMs > REACH_A_NODE_WITHIN_MS) this.excuse(provider, 5_000);
    if (this.#troubleAtMs - this.#troubleSinceMs > CUT_OFF_MAX_MS && nowMs - this.#troubleAtMs < 1_000 && wanted)
      this.excuse(provider, 10_000);

    const listedBy = this.#listedBy(provider);
    const running = this.#world.hosts.filter((host) => host.isUp);
    const wrong = running.filter((host) => listedBy.includes(host) !== wanted);
    const answering = wrong.filter((host) => host.isReady).map(({ id }) => id);
    if (answering.length > 0 && standing.settledAtMs !== undefined) {
      for (const host of running) this.#world.trace(`${host.id} holds ${describeRecords(host, provider)}`);
      this.#fail(
        wanted ? 1 : 2,
        `provider ${port} (${kind}, ${wish}) ${wanted ? "was dropped by" : "came back on"} ${answering}`,
      );
    }
    if (answering.length > 0 && !wanted && standing.acknowledgedAtMs !== undefined) {
      const [quietMs, afterFaultMs] = DEADLINES_MS[kind][wish];
      const wasQuiet = standing.acknowledgedAtMs - this.#troubleAtMs > 35_000;
      const dueMs = Math.max(standing.acknowledgedAtMs, this.#troubleAtMs) + (wasQuiet ? quietMs : afterFaultMs);
      if (nowMs > dueMs) this.#fail(2, `provider ${port} (${kind}, ${wish}) is past its deadline on ${answering}`);
    }
    if (standing.settledAtMs !== undefined || !provider.acknowledged || nowMs < standing.excusedUntilMs) return;
    // A call that was on its way when the provider died may still land, at a paused node once it resumes.
    const mayLand =
      !provider.isRunning && nowMs - Math.max(standing.wishedAtMs, this.#recoveredAtMs) < CALL_IN_FLIGHT_MS;
    if (mayLand || wrong.length > 0 || running.length === 0 || !running.every((host) => host.isReady)) {
      standing.awaited = undefined;
      return;
    }
    // Lists can agree by chance while changes are on their way, so every node must also have all that any had then.
    standing.awaited ??= running.flatMap((host) =>
      [...host.node.parts.owners.all()].map(({ boot, progress }) => ({
        boot,
        revision: Math.max(progress.watermark, progress.highestApplied),
      })),
    );
    const holds = (host: Host, { boot, revision }) => {
      const owner = host.node.parts.owners.get(boot);
      return revision === 0 || (owner && (hasExpired(owner) || owner.progress.watermark >= revision));
    };
    if (running.every((host) => standing.awaited.every((change) => holds(host, change)))) standing.settledAtMs = nowMs;
  }

  #fail(promise: number, what: string): never {
    throw new Error(`Promise ${promise} is broken at ${(this.#nowMs / 1000).toFixed(3)} s: ${what}.`);
  }
}
