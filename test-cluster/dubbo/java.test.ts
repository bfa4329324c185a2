import { DubboUrl, matches } from "@muster/dubbo";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../harness/wait.ts";
import { startJavaDubbo } from "./java-dubbo.ts";
import { startMuster, startRedis } from "./stores.ts";
import { open, PATIENCE, subscribe, urlsOf } from "./support.ts";

const NAME = "com.acme.Outer$Greeter";
const { provider, consumer } = urlsOf(NAME);
const SERVICE = `interface=${NAME}&group=blue&version=1.0`;
const record = (port: number) => provider(port, `${SERVICE}&side=provider&methods=greet,wave&owner=Zoë and team`);
const SUBSCRIPTION = consumer(`${SERVICE}&side=consumer&category=providers,configurators,routers`);

/** URLs that differ in all that the match rules look at. */
function sampleUrls(seed: number, choices: Record<string, string[]>): string[] {
  const pairs = Object.entries(choices).map(([key, values]) =>
    fc.constantFrom("", "", ...values.map((value) => `${key}=${value}`)),
  );
  const urls = fc.tuple(fc.constantFrom("A", "A", "A", "AB", "*"), ...pairs);
  return fc
    .sample(urls, { seed, numRuns: 3_000 })
    .map(([path, ...query]) => `x://127.0.0.1/${path}?${query.join("&")}`);
}

test.each([
  ["2.7 on Redis", "dubbo2", () => startRedis()],
  ["3.3 on Muster", "dubbo3", () => startMuster(3)],
] as const)("Java Dubbo %s and TypeScript see each other's providers, and agree on URLs", async (_, profile, start) => {
  const store = await start();
  onTestFinished(async () => store[Symbol.asyncDispose]());
  // Dubbo 3 would otherwise hold back changes for 5 s.
  const java = await startJavaDubbo(profile, `${store.address}&delay-notification=0&timeout=5000`);
  const registry = await open(store.address);

  await registry.register(record(1));
  const [inJava, inNode] = [await subscribe(java, SUBSCRIPTION), await subscribe(registry, SUBSCRIPTION)];
  // Over Nacos, Java adds the consumer's parameters and those of the layout.
  const own = (text: string) => {
    const url = DubboUrl.parse(text);
    return [url.protocol, url.address, url.path, url.serviceKey, url.parameter("methods"), url.parameter("owner")];
  };
  async function bothHear(...records: string[]) {
    await inNode.hears(records);
    await eventually(() => expect(inJava.latest()?.sort().map(own)).toEqual(records.map(own)), PATIENCE);
  }
  await bothHear(record(1));
  await java.register(record(2));
  await bothHear(record(1), record(2));
  await registry.register(record(3));
  await bothHear(record(1), record(2), record(3));
  await java.unregister(record(2));
  await registry.unregister(record(1));
  await bothHear(record(3));
  await registry.unregister(record(3));
  await bothHear();

  const subscriptions = sampleUrls(1, {
    category: ["providers,routers", "-routers", "*", "myproviders", ""],
    group: ["a", "a, b", "*", "*", ""],
    version: ["1", "1,2", "*", "*", ""],
    classifier: ["x", "*", ""],
    enabled: ["*", "false"],
  });
  const records = sampleUrls(2, {
    category: ["providers", "routers", "consumers", ""],
    group: ["a", "b", ""],
    version: ["1", ""],
    "default.version": ["1"],
    classifier: ["x", "*"],
    enabled: ["true", "TRUE", "false", "no", ""],
  });
  const verdicts = await java.match(subscriptions, records);
  const differences = subscriptions.flatMap((url, i) =>
    matches(url, records[i]) === verdicts[i] ? [] : [[url, records[i]]],
  );
  expect(differences.slice(0, 5)).toEqual([]);
  expect(verdicts.filter(Boolean).length).toBeGreaterThan(100);
  const texts = [
    "dubbo://127.0.0.1:1/a/b?b=2&a=1&Z=0&10=x&9=y&é=ü",
    "dubbo://me:p@ss@127.0.0.1:0/p#part?rule=a%20b=c?d#e;x=&y=a b",
    "dubbo://[::1]:20880/p",
    "dubbo://0:0:0:0:0:0:0:1:20880/p",
  ];
  expect(texts.map((text) => DubboUrl.parse(text).toFullString())).toEqual(await java.format(texts));

  await java.register(record(4));
  await inNode.hears([record(4)]);
  await java.kill();
  await inNode.hears([]);
  expect(registry.warnings).toEqual([]);
});
