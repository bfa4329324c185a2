// All that one side holds in one namespace.
import { names } from "@muster/protocol";
import { type Config, type ConfigKey, nameOf } from "../config/api.ts";
import { md5Of } from "../config/files.ts";
import { CommandError, EXIT } from "../errors.ts";
import type { Progress } from "../output.ts";
import type { Target } from "../remote/transport.ts";
import { configItem, namespaceItem } from "./config-items.ts";
import { type Item, type Items, idOf, type Kind } from "./items.ts";
import { instanceLabel, namingItems, serviceLabel } from "./naming-items.ts";
import { forEachFew } from "./pool.ts";
import type { Reader } from "./reader.ts";

export interface Side {
  label: "Nacos" | "Muster";
  target: Target;
  reader: Reader;
}

/** Something in Nacos that stays behind, and that its owner should know of. */
export interface Warning {
  kind: Kind;
  name: string;
  detail: string;
}

export interface Snapshot {
  items: Items;
  warnings: Warning[];
  ephemeralInstances: number;
}

export async function takeSnapshot(side: Side, namespace: string, progress: Progress): Promise<Snapshot> {
  const snapshot: Snapshot = { items: new Map(), warnings: [], ephemeralInstances: 0 };
  const listed = (await side.reader.namespaces()).find(({ id }) => id === namespace);
  if (listed && namespace !== names.DEFAULT_NAMESPACE) add(snapshot, namespaceItem(listed));
  const counting = (what: string) => (at: number, total: number) =>
    progress(`${namespace}: reading ${what} of ${side.label}, ${at} of ${total}`);
  await addConfigs(snapshot, side, namespace, counting("the configs"));
  await addServices(snapshot, side, namespace, counting("the services"));
  return snapshot;
}

type Count = (at: number, total: number) => void;

const add = ({ items }: Snapshot, item: Item) => items.set(idOf(item), item);

/** A config whose data cannot be had still counts as one. */
function unreadable(key: ConfigKey, problem: string): Item {
  return {
    kind: "config",
    name: nameOf(key),
    fields: {},
    problem,
    write: () => Promise.reject(new CommandError(problem)),
  };
}

/** Nacos's MD5 is that of what it stores. */
async function undecrypted(target: Target, key: ConfigKey, config: Config): Promise<Config> {
  if (!key.dataId.startsWith("cipher-") || md5Of(config.content) === config.md5) return config;
  const { readCiphertext } = await import("./ciphertext.ts");
  const stored = await readCiphertext(target, key).catch((error: Error) => {
    throw new CommandError(`It is encrypted, and only Nacos's gRPC port gives it out that way. ${error.message}`);
  });
  if (md5Of(stored.content) === config.md5) return { ...config, ...stored };
  throw new CommandError("It is encrypted, and Nacos served this machine another version than the formal one.");
}

async function addConfigs(snapshot: Snapshot, { label, reader, target }: Side, namespace: string, count: Count) {
  const keys = new Map<string, ConfigKey>();
  for (const key of await reader.configKeys(namespace)) {
    const name = nameOf({ ...key, namespace });
    const detail =
      'Nacos has a second config of this name, for SDKs that name the namespace "public". The one that its console shows is copied';
    if (keys.has(name)) snapshot.warnings.push({ kind: "config", name, detail });
    else keys.set(name, key);
  }
  await forEachFew([...keys], async ([name, spelled], at) => {
    count(at, keys.size);
    const key = { ...spelled, namespace };
    try {
      const config = await reader.config(spelled);
      if (!config) return;
      add(snapshot, configItem(key, await undecrypted(target, spelled, config)));
      if (label === "Nacos" && (await reader.hasBeta(spelled)))
        snapshot.warnings.push({ kind: "config", name, detail: "its beta release is not copied" });
    } catch (error) {
      if (label === "Muster" || !(error instanceof CommandError) || error.exitCode !== EXIT.failed) throw error;
      add(snapshot, unreadable(key, error.message));
    }
  });
}

async function addServices(snapshot: Snapshot, { reader }: Side, namespace: string, count: Count) {
  const keys = await reader.serviceKeys(namespace);
  await forEachFew(keys, async (key, at) => {
    count(at, keys.length);
    const service = await reader.service(key);
    if (!service) return;
    const lists = [];
    for (const { clusterName } of service.clusters) lists.push(await reader.instances(key, clusterName));
    const instances = lists.flat();
    const isEphemeral = async () =>
      instances[0]?.ephemeral ?? service.ephemeral ?? (await reader.isEphemeral(key)) ?? true;
    for (const item of namingItems(key, service, instances, isEphemeral)) add(snapshot, item);

    const selector = service.selector?.type ?? "none";
    if (selector !== "none")
      snapshot.warnings.push({
        kind: "service",
        name: serviceLabel(key),
        detail: `its ${selector} selector is not copied: Muster has none`,
      });
    for (const instance of instances.filter(({ ephemeral }) => ephemeral)) {
      snapshot.ephemeralInstances++;
      const detail = "ephemeral, and disabled in Nacos. If an operator did that, it will register in Muster as enabled";
      if (!instance.enabled) snapshot.warnings.push({ kind: "instance", name: instanceLabel(key, instance), detail });
    }
  });
}
