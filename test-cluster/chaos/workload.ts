// One service whose providers come and go, while subscribers and polls of every node feed the ledger.

import { setTimeout as sleep } from "node:timers/promises";
import type { Driver } from "../drivers/driver.ts";
import { list, ownerOf } from "../harness/http.ts";
import type { Instance } from "../harness/nacos.ts";
import { present } from "../harness/present.ts";
import { createBeatingClient, createRoamingClient, type Reachable } from "./clients.ts";
import { createLedger, type Entry, type Hosts } from "./ledger.ts";

const SERVICE = "orders";

const SDK_LISTENER = "the SDK's listener";
const POLL_MS = 400;
const POLL_TIMEOUT_MS = 2_000;
const CHURN_MS = 1_000;
/** So a provider that comes and goes lives for this many seconds. */
const PASSING_MAX = 12;
/** Longer than it takes to find a node lost, so that such a provider depends on its orphan's grace. */
const SLOW_REDO_MS = 10_000;
const CLIENTS = {
  gRPC: createRoamingClient,
  "slow gRPC": (nodes: Reachable[], first: number) => createRoamingClient(nodes, first, SLOW_REDO_MS),
  HTTP: createBeatingClient,
};

export type Workload = ReturnType<typeof startWorkload>;

const queryTo = (address: string) => `a query to ${address}`;
const describeList = (hosts: Hosts) =>
  hosts
    .map(({ ip, port, healthy }) => `${ip}:${port}${healthy ? "" : " unhealthy"}`)
    .sort()
    .join(", ");

/** It follows `nodes` as that grows. */
export function startWorkload(nodes: Reachable[]) {
  const ledger = createLedger();
  const clients: { close(): void }[] = [];
  /** `unchecked` takes the lists that have come since its last call. */
  const subscribers: { name: string; unchecked(): Hosts[]; latest(): Hosts | undefined }[] = [];
  const passing: ReturnType<typeof addProvider>[] = [];
  /** What each reader held at the last poll. A running node that gave no list holds `undefined`. */
  let round = { startedAtMs: 0, views: new Map<string, Hosts | undefined>() };
  let lastPort = 0;
  let turn = 0;
  let stopped = false;
  let churn: NodeJS.Timeout | undefined;

  const newInstance = (): Instance => ({ ip: "127.0.0.2", port: ++lastPort });

  function addProvider<Kind extends keyof typeof CLIENTS>(kind: Kind, node: Reachable, instance = newInstance()) {
    const client = CLIENTS[kind](nodes, node.index) as ReturnType<(typeof CLIENTS)[Kind]>;
    const entry = ledger.add(instance, kind);
    clients.push(client);
    void client.register(SERVICE, instance).then(() => entry.state === "joining" && ledger.move(entry, "live"));
    return {
      entry,
      client,
      async leave(): Promise<void> {
        ledger.move(entry, "leaving");
        await client.deregister(SERVICE, instance);
        ledger.move(entry, "left");
        client.close();
      },
      die(): void {
        ledger.move(entry, "dead");
        client.close();
      },
    };
  }

  function addSubscriber(node: Reachable): void {
    const client = createRoamingClient(nodes, node.index);
    const lists: Hosts[] = [];
    let kept: { lastRefTime: number; hosts?: Hosts } = { lastRefTime: 0 };
    clients.push(client);
    subscribers.push({ name: `subscriber ${node.index}`, unchecked: () => lists.splice(0), latest: () => kept.hosts });
    void client.subscribe(SERVICE, (next) => {
      lists.push(next.hosts);
      if (next.lastRefTime > kept.lastRefTime) kept = next;
    });
  }

  async function poll(): Promise<void> {
    const startedAtMs = performance.now();
    const views = new Map<string, Hosts | undefined>();
    const ask = async ({ url, address }: Reachable) => {
      try {
        views.set(address, (await list({ url, timeoutMs: POLL_TIMEOUT_MS }, SERVICE)).hosts);
      } catch (error) {
        const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
        if (cause?.code !== "ECONNREFUSED") views.set(address, undefined);
      }
    };
    await Promise.all(nodes.map(ask));
    const isAnyRunning = views.size > 0;
    for (const [address, hosts] of views) if (hosts) ledger.check(queryTo(address), hosts);
    for (const { name, unchecked, latest } of subscribers) {
      for (const hosts of unchecked()) ledger.check(name, hosts);
      views.set(name, latest());
    }
    const lists = [...views.values()];
    if (isAnyRunning && lists.every((hosts) => hosts !== undefined)) ledger.settle(lists);
    round = { startedAtMs, views };
  }

  const polling = (async () => {
    for (; !stopped; await sleep(POLL_MS)) await poll();
  })();

  function replaceOne(): void {
    turn++;
    passing.push(addProvider(turn % 2 ? "gRPC" : "HTTP", present(nodes[(turn >> 1) % nodes.length])));
    if (passing.length > PASSING_MAX) void passing.shift()?.leave();
  }

  return {
    ledger,
    addProvider,
    startChurn(): void {
      churn = setInterval(replaceOne, CHURN_MS);
    },
    stopChurn: () => clearInterval(churn),

    /** Gives the node a subscriber, and providers of both kinds that stay to the end. Returns those on gRPC. */
    populate(node: Reachable) {
      addSubscriber(node);
      for (let count = 0; count < 4; count++) addProvider("HTTP", node);
      return [addProvider("gRPC", node), addProvider("slow gRPC", node)];
    },

    /** One provider of each kind whose record is this node's. */
    async addProvidersOwnedBy(node: Reachable) {
      for (let tries = 0; tries < 200; tries++) {
        const instance = newInstance();
        if ((await ownerOf(node, instance)) !== node.address) continue;
        return [addProvider("gRPC", node), addProvider("HTTP", node, instance)];
      }
      throw new Error(`No address hashes to ${node.address}.`);
    },

    /** Makes an official SDK a provider and a subscriber. */
    async addDriver(driver: Driver): Promise<void> {
      const instance = newInstance();
      const entry = ledger.add(instance, driver.sdk);
      await driver.register(SERVICE, instance);
      ledger.move(entry, "live");
      const { lists, latest } = await driver.subscribe(SERVICE);
      let checked = 0;
      function unchecked(): Hosts[] {
        const fresh = lists.slice(checked);
        checked = lists.length;
        return fresh;
      }
      subscribers.push({ name: SDK_LISTENER, unchecked, latest });
    },

    /** The addresses that a node's first subscriber holds. */
    heardBy: (node: Reachable) => round.views.get(`subscriber ${node.index}`)?.map(({ ip, port }) => `${ip}:${port}`),

    /** How many lists the ledger has checked: of all queries together, and of each subscriber. */
    listsChecked() {
      const countOf = (reader: string) => ledger.listsByReader.get(reader) ?? 0;
      return {
        queries: nodes.reduce((sum, { address }) => sum + countOf(queryTo(address)), 0),
        subscribers: subscribers.map(({ name }) => countOf(name)),
      };
    },

    /** Throws unless a poll begun after `sinceMs` found one list everywhere, with every live provider in it. */
    assertAgreement(sinceMs: number, { withSdk = true } = {}): void {
      const views = [...round.views].filter(([name]) => withSdk || name !== SDK_LISTENER);
      const lists = views.map(([name, hosts]) => [name, hosts && describeList(hosts)]);
      const [[, first] = []] = lists;
      if (round.startedAtMs < sinceMs || lists.some(([, text]) => text === undefined || text !== first)) {
        throw new Error(`The lists differ:\n${lists.map((pair) => pair.join(": ")).join("\n")}`);
      }
      const healthy = present(first).split(", ");
      const missing = ledger.entries.filter(({ state, address }) => state === "live" && !healthy.includes(address));
      if (missing.length > 0) throw new Error(`Every list lacks ${JSON.stringify(missing)}`);
    },

    async stop(): Promise<void> {
      stopped = true;
      clearInterval(churn);
      await polling;
      for (const client of clients) client.close();
    },
  };
}

export function assertSettled(entries: Entry[]): void {
  const open = entries.filter(({ settledAtMs }) => settledAtMs === undefined);
  if (open.length > 0) throw new Error(`Not yet so everywhere: ${JSON.stringify(open)}`);
}
