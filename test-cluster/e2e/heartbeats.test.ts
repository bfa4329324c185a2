import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { fullBeat, getV1, lightBeat, list, ownerOf, register } from "../harness/http.ts";
import { eventually } from "../harness/wait.ts";
import { expectListed, expectPushed, newInstance, sharedNodes, test } from "./fixture.ts";

const nodes = sharedNodes();

const timing = (unhealthyMs, removedMs) => ({
  "preserved.heart.beat.interval": "500",
  "preserved.heart.beat.timeout": String(unhealthyMs),
  "preserved.ip.delete.timeout": String(removedMs),
});

/** Runs `action` on each item, a few at a time. */
async function inGroups(items, action) {
  for (let start = 0; start < items.length; start += 30) {
    await Promise.all(items.slice(start, start + 30).map((item, i) => action(item, start + i)));
  }
}

describe.concurrent("expiry", () => {
  test("a silent instance turns unhealthy and is then removed, on every node", async ({ service, connect }) => {
    const subscribers = await Promise.all(nodes.map((node) => connect(node)));
    for (const client of subscribers) await client.subscribe(service);
    const instance = newInstance({ metadata: timing(1000, 3500) });
    const startMs = performance.now();
    await register(nodes[0], service, instance);

    for (const client of subscribers) {
      const [unhealthy, removed] = await eventually(() => {
        const lists = client.lists(service);
        const first = lists.findIndex(({ hosts }) => hosts[0]?.healthy === false);
        expect(first).toBeGreaterThan(0);
        expect(lists.at(-1).hosts).toEqual([]);
        return [lists[first], lists.slice(first).find(({ hosts }) => hosts.length === 0)];
      });
      expect(unhealthy.arrivedAtMs - startMs).toBeGreaterThanOrEqual(990);
      expect(removed.arrivedAtMs - startMs).toBeGreaterThanOrEqual(3490);
    }
    expect((await lightBeat(nodes[1], service, instance)).code).toBe(20404);
    // The npm SDK never registers again, so its beat must bring an expired instance back.
    await fullBeat(nodes[1], service, { ...instance, metadata: {} });
    await expectListed(nodes, service, [instance]);
  });

  test("a beat makes an unhealthy instance healthy again", async ({ service, connect }) => {
    const client = await connect(nodes[2]);
    await client.subscribe(service);
    const instance = newInstance({ metadata: timing(1500, 60_000) });
    await register(nodes[0], service, instance);
    await eventually(() => expect(client.lastList(service).hosts).toMatchObject([{ healthy: false }]));
    const recovered = client.nextPush(({ body }) => body.serviceInfo?.hosts[0]?.healthy);
    expect((await lightBeat(nodes[1], service, instance)).code).toBe(10200);
    expect((await recovered).body.serviceInfo.hosts).toMatchObject([instance]);
  });

  test("beats for one service do not keep the address alive in another", async ({ service }) => {
    const instance = newInstance({ metadata: timing(3000, 3000) });
    await register(nodes[0], service, instance);
    await register(nodes[0], `${service}-silent`, instance);
    await eventually(
      async () => {
        await lightBeat(nodes[0], service, instance);
        expect((await list(nodes[0], `${service}-silent`)).hosts).toEqual([]);
      },
      { intervalMs: 250 },
    );
    expect((await list(nodes[0], service)).hosts).toMatchObject([{ healthy: true }]);
  });
});

test("300 heartbeat clients spread over the owners, and beats to any node keep them alive", async ({
  service,
  connect,
}) => {
  const metadata = timing(6000, 6000);
  const instances = Array.from({ length: 300 }, () => newInstance({ metadata }));
  const owned = new Map(nodes.map(({ address }) => [address, 0]));
  await inGroups(instances, async (instance) => {
    const [owner, ...others] = await Promise.all(nodes.map((node) => ownerOf(node, instance)));
    expect(others).toEqual([owner, owner]);
    owned.set(owner, owned.get(owner) + 1);
  });
  expect(owned.size).toBe(3);
  // The ports differ from run to run. Each share has a mean of 100 and a deviation of 8.
  for (const share of owned.values()) expect(share).toBeGreaterThan(55);

  const watcher = await connect(nodes[1]);
  await watcher.subscribe(service);
  await inGroups(instances, (instance, i) => register(nodes[i % 3], service, instance));
  // This one registers last and never beats. Once it has expired, all the others would have.
  await register(nodes[0], `${service}-silent`, newInstance({ metadata }));
  let round = 0;
  do {
    expect(++round).toBeLessThan(30);
    const pause = sleep(1500);
    await inGroups(instances, async (instance, i) => {
      expect((await lightBeat(nodes[(i + round) % 3], service, instance)).code).toBe(10200);
    });
    await pause;
  } while ((await list(nodes[0], `${service}-silent`)).hosts.length > 0);

  await expectListed(nodes, service, instances, { healthyOnly: true });
  await expectPushed(watcher, service, instances);
  const healthyCounts = watcher.lists(service).map(({ hosts }) => hosts.filter(({ healthy }) => healthy).length);
  expect(healthyCounts).toEqual(healthyCounts.toSorted((a, b) => a - b));
  for (const node of nodes) {
    const { responsibleInstanceCount } = await getV1(node, "/operator/metrics", { onlyStatus: false });
    // The tests above left up to three instances behind.
    expect(responsibleInstanceCount - owned.get(node.address)).toBeOneOf([0, 1, 2, 3]);
  }
});
