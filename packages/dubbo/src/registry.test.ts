// The shared registry, over a back end such as a user would write. test-cluster/dubbo has the built-in ones.
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { createRegistry, DubboError, DubboUrl } from "./index.ts";

const PROVIDER = "dubbo://127.0.0.1:20880/com.acme.Greeter?owner=Zoë and team&version=1.0";
const ROUTE = "route://0.0.0.0/com.acme.Greeter?category=routers&dynamic=false&version=1.0";
const CONSUMER = "consumer://127.0.0.1/com.acme.Greeter?category=providers,routers&version=1.0";
const empty = (category: string) => `empty://127.0.0.1/com.acme.Greeter?category=${category}&version=1.0`;

async function open(settings = "file-cache=false", isDown = false) {
  const store = { isDown, calls: 0, records: new Set<string>(), watchers: new Set(), recover: () => {} };
  const warnings = [];
  const tell = (notify, { interface: name, category }) => {
    const records = [...store.records].map((text) => DubboUrl.parse(text)).filter((url) => url.category === category);
    notify({ interface: name, category, records });
  };
  const call =
    (work) =>
    async (...args) => {
      store.calls++;
      await Promise.resolve();
      if (store.isDown) throw new Error("the store is down");
      work(...args);
    };
  const write = (action) =>
    call((record) => {
      if (record.parameter("refused")) throw new DubboError("invalid", "the store refuses this");
      store.records[action](record.toFullString());
      for (const notify of store.watchers) tell(notify, record);
    });
  const memory = ({ recover }) => {
    store.recover = recover;
    return {
      register: write("add"),
      unregister: write("delete"),
      subscribe: call((_url, notify) => {
        store.watchers.add(notify);
        for (const text of store.records) tell(notify, DubboUrl.parse(text));
      }),
      unsubscribe: call((_url, notify) => store.watchers.delete(notify)),
      close: async () => {},
    };
  };
  const onWarning = (warning) => warnings.push(warning);
  const registry = await createRegistry(`memory://store?${settings}`, { backends: { memory }, onWarning });
  onTestFinished(() => registry.close());
  const heard = [];
  return { store, registry, warnings, heard, listener: (urls) => heard.push(urls.join(" ")) };
}

describe("failback", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  test("a checked call that fails throws, and is neither retried nor recovered", async () => {
    const { store, registry, listener, heard } = await open(undefined, true);
    for (const call of [registry.register(PROVIDER), registry.subscribe(CONSUMER, listener)].map((p) =>
      p.catch((e) => e),
    ))
      expect(await call).toMatchObject({ code: "unavailable", message: expect.stringContaining("the store is down") });
    await expect(registry.lookup(`${CONSUMER}&check=false`)).rejects.toMatchObject({ code: "unavailable" });
    store.isDown = false;
    store.recover();
    await vi.advanceTimersByTimeAsync(60_000);
    expect([store.records.size, store.watchers.size, heard]).toEqual([0, 0, []]);
  });

  test.each([
    ["check=false on the registry", "&check=false", PROVIDER],
    ["check=false on the record", "", PROVIDER.replace("?", "?check=false&")],
    ["no port", "", ROUTE],
  ])("with %s, a registration is retried every 5 s and reported once", async (_, settings, record) => {
    const { store, registry, warnings } = await open(`file-cache=false${settings}`, true);
    await registry.register(record);
    await vi.advanceTimersByTimeAsync(50_000);
    expect([store.calls, warnings.length]).toEqual([11, 1]);
    store.isDown = false;
    await vi.advanceTimersByTimeAsync(50_000);
    expect([store.calls, ...store.records]).toEqual([12, record]);
  });

  test("registrations that threw are not made later by a repeat or a recovery that overlapped them", async () => {
    const { store, registry } = await open(undefined, true);
    const calls = Promise.allSettled([registry.register(PROVIDER), registry.register(PROVIDER)]);
    store.recover();
    expect(await calls).toMatchObject([{ status: "rejected" }, { status: "rejected" }]);
    store.isDown = false;
    await vi.advanceTimersByTimeAsync(60_000);
    expect([...store.records]).toEqual([]);
  });

  test("a repeat that throws leaves the earlier registration standing", async () => {
    const { store, registry } = await open();
    await registry.register(PROVIDER);
    store.isDown = true;
    store.records.clear();
    store.recover();
    await expect(registry.register(PROVIDER)).rejects.toThrow("down");
    await vi.advanceTimersByTimeAsync(1);
    store.isDown = false;
    await vi.advanceTimersByTimeAsync(5_000);
    expect([...store.records]).toEqual([PROVIDER]);
  });

  test("retry.times ends the retries, and says so", async () => {
    const { store, registry, warnings } = await open("file-cache=false&retry.times=3&retry.period=10", true);
    await registry.register(ROUTE);
    await vi.advanceTimersByTimeAsync(1_000);
    expect(store.calls).toBe(4);
    expect(warnings.at(-1).message).toContain("given up after 3 retries");
  });

  test("what the back end calls invalid throws even unchecked", async () => {
    const { registry } = await open("file-cache=false&check=false");
    await expect(registry.register(`${PROVIDER}&refused=yes`)).rejects.toMatchObject({ code: "invalid" });
    expect(vi.getTimerCount()).toBe(0);
  });

  test("a listener that waits for a retry hears nothing until then, whatever fails beside it", async () => {
    const { store, registry, listener, heard } = await open("file-cache=false&check=false", true);
    await registry.subscribe(CONSUMER, listener);
    await expect(registry.lookup(CONSUMER)).rejects.toThrow("down");
    expect(heard).toEqual([]);
    store.isDown = false;
    await vi.advanceTimersByTimeAsync(5_000);
    expect(heard).toEqual([empty("providers"), empty("routers")]);
  });

  test("through any outages and losses, the last call wins and the listener ends on the store's list", async () => {
    const steps = fc.array(
      fc.constantFrom("register", "unregister", "subscribe", "unsubscribe", "flip", "lose", 0, 5_000),
    );
    const property = fc.asyncProperty(steps, async (script) => {
      const { store, registry, listener, heard } = await open("file-cache=false&check=false");
      for (const step of script) {
        if (typeof step === "number") await vi.advanceTimersByTimeAsync(step);
        else if (step === "flip") store.isDown = !store.isDown;
        else if (step === "lose")
          for (const forget of [() => store.records.clear(), () => store.watchers.clear(), store.recover]) forget();
        else void registry[step](step.endsWith("register") ? PROVIDER : CONSUMER, listener);
      }
      store.isDown = false;
      await vi.advanceTimersByTimeAsync(10_000);
      const holds = (call) => script.findLast((step) => `${step}`.endsWith(call)) === call;
      expect([...store.records]).toEqual(holds("register") ? [PROVIDER] : []);
      expect(store.watchers.size).toBe(holds("subscribe") ? 1 : 0);
      const last = heard.findLast((list) => list !== empty("routers"));
      if (holds("subscribe")) expect(last).toBe(holds("register") ? PROVIDER : empty("providers"));
      expect(vi.getTimerCount()).toBe(0);
    });
    await fc.assert(property, { seed: 20880, numRuns: 300 });
  });

  test("closing ends the retries, and later calls are refused", async () => {
    const { registry } = await open(undefined, true);
    await registry.register(ROUTE);
    await registry.close();
    expect(vi.getTimerCount()).toBe(0);
    await expect(registry.register(ROUTE)).rejects.toMatchObject({ code: "closed" });
  });
});

test("a listener that throws or rejects is reported, and stops nobody", async () => {
  const { registry, listener, heard, warnings } = await open();
  await registry.subscribe(CONSUMER, () => JSON.parse("{"));
  await registry.subscribe(CONSUMER, async () => JSON.parse("{"));
  await registry.subscribe(CONSUMER, listener);
  await registry.register(PROVIDER);
  expect(heard.at(-1)).toBe(PROVIDER);
  expect(warnings.map(({ code }) => code)).toEqual(Array(6).fill("listener"));
});

test("empty protection keeps the last providers, but not the last route", async () => {
  const { registry, listener, heard } = await open("file-cache=false&enable-empty-protection=true");
  for (const record of [PROVIDER, ROUTE]) await registry.register(record);
  await registry.subscribe(CONSUMER, listener);
  for (const record of [PROVIDER, ROUTE]) await registry.unregister(record);
  expect(heard).toEqual([PROVIDER, ROUTE, empty("routers")]);
});

test.each([
  ["zookeeper://127.0.0.1", "no back end for zookeeper://"],
  ["constructor://127.0.0.1", "no back end"],
  ["redis://127.0.0.1:1?retry.period=5s", 'retry.period is "5s"'],
  ["redis://127.0.0.1:1?file-cache=false&session=0", "session"],
  ["redis://127.0.0.1:1?file-cache=false&redis-client=cluster", "redis-client"],
])("the address %s is refused", async (address, cause) => {
  await expect(createRegistry(address)).rejects.toThrow(cause);
});

describe("the file cache", async () => {
  const fixture = await readFile(new URL("fixtures/cache-v1.json", import.meta.url), "utf8");
  let folder: string;
  let file: string;
  beforeEach(async () => {
    folder = await mkdtemp(join(tmpdir(), "muster-dubbo-"));
    file = join(folder, "cache.json");
    onTestFinished(() => rm(folder, { recursive: true }));
  });

  async function save(subscription = CONSUMER) {
    const { registry, listener, warnings } = await open(`file=${file}`);
    for (const record of [PROVIDER, ROUTE]) await registry.register(record);
    await registry.subscribe(subscription, listener);
    await registry.close();
    return warnings;
  }

  test("is written as version 1", async () => {
    await save();
    expect(await readFile(file, "utf8")).toBe(fixture);
    expect(await readdir(folder)).toEqual(["cache.json"]);
  });

  test.each([
    ["as written", fixture],
    ["saved on Windows", `\ufeff${fixture.replaceAll("\n", " \r\n")}`],
    ["with a malformed entry", fixture.replace("[", '["dubbo://h:x",')],
  ])("%s, stands in until the back end answers", async (_, text) => {
    await writeFile(file, text);
    const { store, registry, listener, heard } = await open(`file=${file}`, true);
    await registry.subscribe(CONSUMER, listener);
    expect(heard).toEqual([PROVIDER, ROUTE]);
    expect((await registry.lookup(`${CONSUMER}&pid=7`)).map(String)).toEqual([PROVIDER, ROUTE]);
    store.isDown = false;
    store.recover();
    await vi.waitFor(() => expect(heard.slice(2)).toEqual([empty("providers"), empty("routers")]));
  });

  test.each([fixture.slice(0, 80), "", "null", '{"version":1}'])(
    "is reported and replaced if damaged (%#)",
    async (text) => {
      await writeFile(file, text);
      expect(await save()).toMatchObject([{ code: "cache", message: expect.stringContaining("is ignored") }]);
      expect(await readFile(file, "utf8")).toBe(fixture);
    },
  );

  test("of a later version is reported and left alone", async () => {
    await writeFile(file, '{"version":2}');
    expect(await save()).toMatchObject([{ message: expect.stringContaining("version 2") }]);
    expect(await readFile(file, "utf8")).toBe('{"version":2}');
  });

  test("keeps the entries of other processes", async () => {
    await writeFile(file, fixture);
    await save(CONSUMER.replace("1.0", "*"));
    expect(Object.keys(JSON.parse(await readFile(file, "utf8")).subscriptions)).toHaveLength(2);
  });

  test("that cannot be written costs only a warning", async () => {
    await writeFile(file, "");
    file = join(file, "below-a-file.json");
    expect((await save()).at(-1).message).toContain("could not be written");
  });
});
