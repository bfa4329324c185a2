// The caches of the SDK and of the Dubbo registry. Their fixtures lie beside the unit tests that also use them.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { startCluster } from "../../harness/cluster.ts";
import { eventually } from "../../harness/wait.ts";
import { CURRENT, libraryOf, RELEASE } from "../builds.ts";

export const CLIENT_CACHE = join(CURRENT.root, "packages/client/src/fixtures/cache-v1");
export const DUBBO_CACHE = join(CURRENT.root, "packages/dubbo/src/fixtures/cache-v1.json");

export const SERVICE = "../Orders";
export const INSTANCE = { ip: "127.0.0.2", port: 80, cluster: "east", weight: 2, healthy: true, metadata: { é: "😀" } };
export const REFUSED_CONFIG = "password: hunter2\r\n";
/** Takes only the config that came before `REFUSED_CONFIG`. */
export const schema = {
  parse(value: unknown) {
    if (!Object.hasOwn(Object(value), "limit")) throw new Error("It has no limit.");
    return value;
  },
};

export const CONSUMER = "consumer://127.0.0.1/com.acme.Greeter?category=providers,routers&version=1.0";
export const RECORDS = [
  "dubbo://127.0.0.1:20880/com.acme.Greeter?owner=Zoë and team&version=1.0",
  "route://0.0.0.0/com.acme.Greeter?category=routers&dynamic=false&version=1.0",
];

async function writeClientCache(servers: string): Promise<void> {
  const { connect } = libraryOf(RELEASE, "client");
  await using writer = await connect({ servers });
  await writer.register(SERVICE, INSTANCE);
  await writer.config.publish("app.yaml", "limit: 1");

  await rm(CLIENT_CACHE, { recursive: true, force: true });
  await using reader = await connect({ servers, cacheDir: CLIENT_CACHE });
  await reader.query(SERVICE);
  await reader.watchServices("*").current();
  await reader.config.get("missing");
  await reader.config.watchNames("app*").current();
  const watch = await reader.config.watch("app.yaml", { schema });
  const refused = new Promise((resolve) => watch.on("invalid", resolve));
  await writer.config.publish("app.yaml", REFUSED_CONFIG);
  await refused;
}

async function writeDubboCache(server: string): Promise<void> {
  const { createRegistry } = libraryOf(RELEASE, "dubbo");
  await using provider = await createRegistry(`nacos://${server}?file-cache=false`);
  for (const record of RECORDS) await provider.register(record);

  await rm(DUBBO_CACHE, { force: true });
  await using consumer = await createRegistry(`nacos://${server}?file=${DUBBO_CACHE}`);
  await consumer.subscribe(CONSUMER, () => {});
  await eventually(async () => {
    if ((await consumer.lookup(CONSUMER)).length < RECORDS.length) throw new Error("A record is missing.");
  });
}

export async function writeCaches(): Promise<void> {
  await using cluster = await startCluster({ size: 0, command: RELEASE.command });
  const node = await cluster.addNode();
  await node.start();
  await writeClientCache(node.address);
  await writeDubboCache(node.address);
}
