import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createTempFolder } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";
import { type Store, startMuster, startRedis } from "./stores.ts";
import { ADMIN, open, PATIENCE, startProvider, subscribe, urlsOf } from "./support.ts";

describe.each([
  ["redis", () => startRedis()],
  ["nacos", () => startMuster()],
])("the Registry contract on %s://", (_scheme, startStore) => {
  let store: Store;
  beforeAll(async () => {
    store = await startStore();
  });
  afterAll(() => store[Symbol.asyncDispose]());
  const openTwo = () => Promise.all([open(store.address), open(store.address)]);

  test("a subscriber hears whole lists as providers arrive and leave, and then empty://", async () => {
    const { provider, consumer } = urlsOf("com.acme.Outer$Inner");
    const [writer, reader] = await openTwo();
    const [first, second] = [provider(1, "owner=Zoë <b>%20&methods=a,b"), provider(2)];
    await writer.register(first);
    const ear = await subscribe(reader, consumer("pid=7"));
    expect(ear.latest()).toEqual([first]);
    await writer.register(second);
    await ear.hears([first, second]);
    await writer.unregister(first);
    await ear.hears([second]);
    await writer.unregister(second);
    await ear.hears([]);
    expect(ear.heard).toHaveLength(4);
    expect(`${ear.heard[3]}`).toBe("empty://127.0.0.1/com.acme.Outer$Inner?category=providers&pid=7");
    expect([...writer.warnings, ...reader.warnings]).toEqual([]);
  });

  test("the first notification covers every subscribed category, and each has its own list", async () => {
    const { provider, consumer, url } = urlsOf("com.acme.Categories");
    const [writer, reader] = await openTwo();
    const ear = await subscribe(reader, consumer("category=providers,configurators,routers"));
    const firsts = ear.heard.map(([marker]) => `${marker.protocol} ${marker.category}`);
    expect(firsts.sort()).toEqual(["empty configurators", "empty providers", "empty routers"]);
    const records = {
      consumers: consumer("category=consumers"),
      providers: provider(1),
      routers: url("route://0.0.0.0", "category=routers&rule=a+%3D%3E+b"),
      configurators: url("override://0.0.0.0", "category=configurators&timeout=9"),
    };
    for (const record of Object.values(records)) await writer.register(record);
    for (const category of ["providers", "routers", "configurators"]) await ear.hears([records[category]], category);
    expect(ear.latest("consumers")).toBeUndefined();
    expect((await reader.lookup(consumer("category=consumers"))).map(String)).toEqual([records.consumers]);
  });

  test("a record's identity is its whole URL, and registering twice is once", async () => {
    const { provider, consumer } = urlsOf("com.acme.Identity");
    const [writer, reader] = await openTwo();
    const ear = await subscribe(reader, consumer());
    const [light, heavy] = [provider(1, "weight=1"), provider(1, "weight=9")];
    for (const record of [light, heavy, light]) await writer.register(record);
    await writer.unregister(provider(1));
    await ear.hears([light, heavy]);
    await writer.unregister(light);
    await ear.hears([heavy]);
  });

  test("lookups follow the match rules", async () => {
    const { provider, consumer } = urlsOf("com.acme.Rules");
    const registry = await open(store.address);
    const queries = ["", "group=a", "group=b", "group=c", "group=a&version=2", "enabled=false", "classifier=x"];
    for (const [index, query] of queries.entries()) await registry.register(provider(index + 1, query));
    await registry.register(urlsOf("com.acme.RulesToo").provider(9));
    const ports = async (query) => (await registry.lookup(consumer(query))).map(({ port }) => port).sort();
    await eventually(async () => expect(await ports("group=*&version=*")).toEqual([1, 2, 3, 4, 5, 7]));
    expect(await ports("")).toEqual([1, 7]);
    expect(await ports("group=a,b")).toEqual([2, 3]);
    expect(await ports("group=a&version=*")).toEqual([2, 5]);
    expect(await ports("enabled=*")).toEqual([1, 6, 7]);
    expect(await ports("classifier=x")).toEqual([7]);
    expect(await ports("version=3")).toEqual([]);
  });

  test("a wildcard hears of groups and interfaces that appear later", async () => {
    const [early, late] = [urlsOf("com.acme.Early"), urlsOf("com.acme.Late")];
    const [writer, reader] = await openTwo();
    await writer.register(early.provider(1, "group=a"));
    const [admin, anyGroup] = [await subscribe(reader, ADMIN), await subscribe(reader, early.consumer("group=*"))];
    expect(admin.latest("providers", "com.acme.Early")).toEqual([early.provider(1, "group=a")]);
    await writer.register(early.provider(2, "group=b"));
    await writer.register(late.consumer("category=consumers"));
    await anyGroup.hears([early.provider(1, "group=a"), early.provider(2, "group=b")]);
    await admin.hears([late.consumer("category=consumers")], "consumers", "com.acme.Late");
    await writer.unregister(late.consumer("category=consumers"));
    await admin.hears([], "consumers", "com.acme.Late");
    await writer.register(late.consumer("category=consumers"));
    await admin.hears([late.consumer("category=consumers")], "consumers", "com.acme.Late");
  });

  test("unsubscribing silences that listener alone", async () => {
    const { provider, consumer } = urlsOf("com.acme.Leaving");
    const registry = await open(store.address);
    const urls = [consumer(), consumer(), consumer("pid=2")];
    const [leaves, stays, leavesToo] = await Promise.all(urls.map((url) => subscribe(registry, url)));
    await registry.unsubscribe(urls[0], leaves.listener);
    await registry.unsubscribe(urls[2], leavesToo.listener);
    await registry.register(provider(1));
    await stays.hears([provider(1)]);
    expect([leaves.latest(), leavesToo.latest()]).toEqual([[], []]);
  });

  test("registries with different groups see nothing of each other", async () => {
    const { provider, consumer } = urlsOf("com.acme.Apart");
    const [blue, plain] = [await open(`${store.address}&group=blue`), await open(store.address)];
    await blue.register(provider(1));
    expect((await blue.lookup(consumer())).map(String)).toEqual([provider(1)]);
    expect(await plain.lookup(consumer())).toEqual([]);
  });

  test("a provider leaves when it closes, and when it is killed without unregistering", async () => {
    const { provider, consumer } = urlsOf("com.acme.Mortal");
    const [closes, dies] = await Promise.all([1, 2].map((port) => startProvider(store.address, provider(port))));
    const registry = await open(store.address);
    await registry.register(provider(3));
    const ear = await subscribe(registry, consumer());
    await ear.hears([provider(1), provider(2), provider(3)]);
    // It never calls exit, so this also shows that nothing is left running.
    expect(await closes.kill("SIGTERM")).toBe(0);
    await ear.hears([provider(2), provider(3)]);
    await dies.kill("SIGKILL");
    await ear.hears([provider(3)]);
  });

  test("through a restart with the data lost: the cache stands in, calls are retried, and all recover", async () => {
    const { provider, consumer } = urlsOf("com.acme.Outage");
    const folder = createTempFolder();
    onTestFinished(folder.remove);
    const caching = `${store.address}&file-cache=true&file=${join(folder.path, "cache.json")}`;
    const [writer, reader, earlier] = [
      await open(`${store.address}&check=false`),
      await open(store.address),
      await open(caching),
    ];
    for (const port of [1, 2]) await writer.register(provider(port));
    const ear = await subscribe(reader, consumer());
    await (await subscribe(earlier, consumer("pid=1"))).hears([provider(1), provider(2)]);
    await earlier.close();

    await store.kill();
    const newcomer = await open(caching);
    const [cached] = await Promise.all([
      subscribe(newcomer, consumer("pid=2")),
      writer.unregister(provider(2)),
      writer.register(provider(3)),
      expect(reader.register(provider(4))).rejects.toMatchObject({ code: "unavailable" }),
      expect(reader.lookup(consumer("version=9"))).rejects.toMatchObject({ code: "unavailable" }),
    ]);
    for (const each of [ear, cached]) expect(each.latest()).toEqual([provider(1), provider(2)]);

    await store.start();
    for (const each of [ear, cached]) await each.hears([provider(1), provider(3)]);
    const fresh = await open(store.address);
    await eventually(
      async () => expect(`${await fresh.lookup(consumer())}`).toBe(`${provider(1)},${provider(3)}`),
      PATIENCE,
    );
  });
});
