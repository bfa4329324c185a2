// One cluster is filled in three steps, left at rest, and then loses a node.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { HEALTH_CHECK_AFTER_MS, inParallel } from "../clients.ts";
import type { Connection } from "../connection.ts";
import { type MusterCluster, type MusterNode, startMuster } from "../own-targets.ts";
import { defineRow, type Sample } from "../row.ts";
import { isSteady, median, sum } from "../statistics.ts";
import { cpuPercent, MIB, residentBytes, settle } from "../usage.ts";
import { assertHosts, instances, query, register, registerBatch, untilListed } from "../workload.ts";
import { IN_FLIGHT, registerCost } from "./calls.ts";

const PER_CONNECTION = 1_000;
const PER_SERVICE = 10;
const FILLING_AT_ONCE = 3;
const CHECKED_SERVICES = 200;
const WARM_UPS_MAX = 6;
const REGISTER_SAMPLES = 5;
/** The nodes write their checkpoints within 5 s of a change. */
const BEFORE_REST_MS = 6_000;
/** A whole number of every period: status, verify and probe. */
const REST_MS = 20_000;

type Nodes = MusterCluster["nodes"];

/** Where each instance goes. Connection `c` is on node `c % 3`, and gives `batch` instances to each of its services. */
function layout(batch: number) {
  const [sharers, servicesEach] = [PER_SERVICE / batch, PER_CONNECTION / batch];
  const instancesAt = (connection: number, slot: number) =>
    instances(batch, connection * PER_CONNECTION + slot * batch);
  return {
    servicesEach,
    instancesAt,
    serviceAt: (connection: number, slot: number) => Math.floor(connection / sharers) * servicesEach + slot,
    hostsOf(service: number, keeps = (_connection: number) => true) {
      const first = Math.floor(service / servicesEach) * sharers;
      const holders = Array.from({ length: sharers }, (_, at) => first + at).filter(keeps);
      return holders.flatMap((connection) => instancesAt(connection, service % servicesEach));
    },
  };
}

const nameOf = (service: number) => `preloaded-${service}`;

/** Evenly spread over those that so many connections fill, and ending with the last. */
const someServices = (connections: number) =>
  Array.from(
    { length: CHECKED_SERVICES },
    (_, at) => ((at + 1) * connections * PER_CONNECTION) / PER_SERVICE / CHECKED_SERVICES - 1,
  );

async function fill({ clients, batch }: Sample, nodes: Nodes, held: Connection[], total: number): Promise<void> {
  const { servicesEach, instancesAt, serviceAt, hostsOf } = layout(batch);
  const first = held.length;
  await inParallel(total - first, FILLING_AT_ONCE, async (offset) => {
    const at = first + offset;
    const connection = await clients.connect(nodes[at % nodes.length] as MusterNode);
    held[at] = connection;
    await inParallel(servicesEach, IN_FLIGHT, (slot) => {
      const [service, hosts] = [nameOf(serviceAt(at, slot)), instancesAt(at, slot)];
      return batch === 1 && hosts[0]
        ? register(connection, service, hosts[0])
        : registerBatch(connection, service, hosts);
    });
  });
  for (const node of nodes) {
    const reader = await clients.connect(node);
    for (const service of someServices(total)) await untilListed(reader, nameOf(service), hostsOf(service));
    clients.drop(reader);
  }
}

/** One at a time, since a collection stops its node. */
const heapsOf = (nodes: Nodes) => inParallel(nodes.length, 1, (at) => (nodes[at] as MusterNode).probe("heapBytes"));

async function measureRest({ clients, size, record }: Sample, nodes: Nodes): Promise<void> {
  const peerBytes = async () => sum(await Promise.all(nodes.map((node) => node.probe("peerBytes"))));
  await sleep(size(BEFORE_REST_MS, 0));
  await settle(nodes);
  record("checkedCpu", Math.max(...(await cpuPercent(nodes, size(2 * HEALTH_CHECK_AFTER_MS, 500)))));

  clients.sendsHealthChecks = false;
  await sleep(size(HEALTH_CHECK_AFTER_MS, 0));
  const [startBytes, startMs] = [await peerBytes(), performance.now()];
  record("restCpu", Math.max(...(await cpuPercent(nodes, size(REST_MS, 1_000)))));
  // Each byte is counted once, but one node sends it and another receives it.
  record("traffic", (2 * ((await peerBytes()) - startBytes)) / nodes.length / (performance.now() - startMs));
  clients.sendsHealthChecks = true;
  clients.assertNoneLost();
}

const lossesIn = (logs: string): { member: string; generation: number }[] =>
  logs
    .split("\n")
    .filter((line) => line.includes("A member is lost"))
    .map((line) => JSON.parse(line));

async function measureRestart({ clients, batch, record }: Sample, nodes: Nodes, held: Connection[]): Promise<void> {
  const victim = nodes[2];
  const survives = (connection: number) => connection % nodes.length !== victim.index;
  const losses = () => nodes.flatMap((node) => lossesIn(node.logs()));
  const isKilledRun = ({ member, generation }: { member: string; generation: number }) =>
    member === victim.address && generation === 1;
  const earlier = losses().filter(isKilledRun).length;
  await victim.kill();
  for (const connection of held.filter((_, at) => !survives(at))) clients.drop(connection);
  const startMs = performance.now();
  await victim.start();
  const readyMs = performance.now() - startMs;

  // Ready means caught up, so there is no second try. Its own former instances are orphans, and may have ended.
  const reader = await clients.connect(victim);
  for (const service of someServices(held.length)) {
    const expected = layout(batch).hostsOf(service, survives);
    const listed = await query(reader, nameOf(service));
    assertHosts(
      listed.filter((host) => expected.some(({ ip }) => ip === host.ip)),
      expected,
    );
  }
  record("ready", readyMs / 1000);
  record("suspected", earlier + losses().filter((loss) => !isKilledRun(loss)).length);
  clients.assertNoneLost();
}

const growth = (label: string) => ({ label, unit: "×", goals: [{ atMost: 1.3 }] });

export const scale = defineRow({
  name: "scale",
  title: "Three nodes are filled to 1,000,000 instances in 100,000 services, rest, and one is killed and restarted",
  on: "own nodes",
  once: true,
  timeoutMs: 1_800_000,
  figures: {
    batch: { label: "instances per call in the preload", unit: "", better: "neither" },
    register0: { label: "CPU per register at 10,000 instances", unit: "µs" },
    register1: { label: "CPU per register at 100,000", unit: "µs" },
    register2: { label: "CPU per register at 1,000,000", unit: "µs" },
    growth1: growth("its growth from 10,000 to 100,000"),
    growth2: growth("its growth from 100,000 to 1,000,000"),
    heap: { label: "heap per instance, worst node", unit: "B", goals: [{ atMost: 700 }] },
    memory: { label: "resident memory, worst node", unit: "MiB" },
    traffic: { label: "at rest: peer traffic per node, in and out", unit: "KB/s", goals: [{ atMost: 10 }] },
    restCpu: { label: "at rest: CPU, worst node", unit: "%", goals: [{ atMost: 2 }] },
    checkedCpu: { label: "the same with the SDKs' health checks", unit: "%" },
    ready: { label: "restart to ready", unit: "s", goals: [{ atMost: 20 }] },
    suspected: { label: "live peers taken for lost, in the whole row", unit: "", goals: [{ atMost: 0 }] },
  },

  async sample(sample: Sample) {
    const { clients, launch, batch, size, record } = sample;
    await using cluster = await startMuster(launch);
    const { nodes } = cluster;
    const emptyHeaps = await heapsOf(nodes);
    const held: Connection[] = [];
    const registerCosts = async (isEnough: (costs: number[]) => boolean) => {
      const costs: number[] = [];
      while (!isEnough(costs)) costs.push((await registerCost(sample, nodes)).cpuMicros);
      return costs;
    };

    record("batch", batch);
    let earlierCost: number | undefined;
    for (const [step, connections] of size([10, 100, 1_000], [10, 20]).entries()) {
      const startMs = performance.now();
      await fill(sample, nodes, held, connections);
      console.log(
        `  ${connections * PER_CONNECTION} instances are in, after ${Math.round((performance.now() - startMs) / 1000)} s`,
      );
      await sleep(size(BEFORE_REST_MS, 0));
      if (step === 0) await registerCosts((costs) => isSteady(costs) || costs.length >= size(WARM_UPS_MAX, 0));
      const costs = await registerCosts(({ length }) => length >= size(REGISTER_SAMPLES, 1));
      record(`register${step}`, ...costs);
      if (earlierCost) record(`growth${step}`, median(costs) / earlierCost);
      earlierCost = median(costs);
    }

    const grownBytes = (await heapsOf(nodes)).map((bytes, at) => bytes - (emptyHeaps[at] ?? 0));
    assert(
      grownBytes.every((bytes) => bytes > 0),
      "The probe must see the instances.",
    );
    record("heap", Math.max(...grownBytes) / (held.length * PER_CONNECTION));
    record("memory", Math.max(...nodes.map((node) => residentBytes(node))) / MIB);
    clients.assertNoneLost();
    await measureRest(sample, nodes);
    await measureRestart(sample, nodes, held);
  },
});
