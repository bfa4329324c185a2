import { ApiError, type Node, type ServiceKey, serviceName } from "@muster/core";
import { type Access, ofService } from "../../access/access.ts";
import { checkMetadata, groupedName } from "../../nacos/service-names.ts";
import type { Limits } from "../../ports/limits.ts";
import { NamingRefusal } from "./errors.ts";
import { type ClusterSettings, clusterSettings, defaultSettings, type ServiceSettings } from "./settings.ts";
import type { StoredNaming } from "./stored.ts";

export type Services = ReturnType<typeof createServices>;
export type ServiceFields = Pick<ServiceSettings, "protectThreshold" | "metadata" | "keepWhenEmpty">;

const CLUSTERS_MAX = 256;
/** Nacos keeps an emptied service for a minute, and scripts delete one right after its last instance. */
const DELETABLE_WHEN_EMPTY_MS = 60_000;

const label = (service: ServiceKey) => groupedName(serviceName(service));

/** The operations on services and their settings. */
export function createServices({ index, directory, records, clock }: Node, stored: StoredNaming, limits: Limits) {
  /** In the order of their last loss of an instance. */
  const shrunkAtMs = new Map<ServiceKey, number>();

  function shrunk(service: ServiceKey): void {
    shrunkAtMs.delete(service);
    shrunkAtMs.set(service, clock.nowMs());
    for (const [oldest, atMs] of shrunkAtMs) {
      if (clock.nowMs() - atMs < DELETABLE_WHEN_EMPTY_MS) break;
      shrunkAtMs.delete(oldest);
    }
  }
  records.onWithdrawn(shrunk);
  stored.instances.onChange((_key, after, before) => after || (before && shrunk(before.value.service)));

  /** A service is wholly ephemeral or wholly persistent. One that does not exist is neither yet. */
  function isEphemeral(service: ServiceKey): boolean | undefined {
    if (index.stored(service)?.persistent.size) return false;
    return stored.settingsOf(service)?.ephemeral ?? (index.exists(service) || undefined);
  }

  function checkExists(service: ServiceKey): void {
    if (index.exists(service)) return;
    directory.checkKnowsAll();
    throw new NamingRefusal("no-service", `service ${label(service)} not found!`);
  }

  function change(service: ServiceKey, edit: (settings: ServiceSettings) => ServiceSettings): Promise<unknown> {
    checkExists(service);
    const initial = defaultSettings(isEphemeral(service) ?? true);
    return stored.store.write(async (tx) => {
      const services = stored.services.within(tx);
      const edited = edit((await services.get(service))?.value ?? initial);
      for (const part of [edited, ...edited.clusters]) checkMetadata(part, limits);
      services.put(service, edited);
    });
  }

  return {
    checkExists,

    checkKind(service: ServiceKey, ephemeral: boolean): void {
      if ((isEphemeral(service) ?? ephemeral) === ephemeral) return;
      const [is, not] = ephemeral ? ["persistent", "ephemeral"] : ["ephemeral", "persistent"];
      throw new NamingRefusal(
        "wrong-kind",
        `Current service ${label(service)} is ${is} service, can't register ${not} instance.`,
      );
    },

    /** With an entry for each cluster that has settings or instances. */
    describe(service: ServiceKey) {
      checkExists(service);
      const instances = index.list(service);
      const settings = stored.settingsOf(service) ?? defaultSettings(isEphemeral(service) ?? true);
      const names = new Set([...settings.clusters.map(({ name }) => name), ...instances.map(({ cluster }) => cluster)]);
      const clusters = [...names].sort().map((name) => clusterSettings(settings, name));
      return {
        ...serviceName(service),
        ...settings,
        protectThreshold: settings.protectThreshold ?? 0,
        clusters,
        instances,
      };
    },

    /** The keys of the services that the caller may read, in one namespace or in all, in order. */
    keys(namespace: string | undefined, access: Access): ServiceKey[] {
      if (namespace !== undefined) access.requireIn(namespace);
      directory.checkKnowsAll();
      const isShown = (key: ServiceKey) =>
        (namespace === undefined || key.startsWith(`${namespace}##`)) && access.mayRead(ofService(serviceName(key)));
      return [...index.keys()].filter(isShown).sort();
    },

    /** One page of the same, as one group's bare names. Page 0 counts as page 1, which Dubbo depends on. */
    names(
      namespace: string,
      group: string,
      { pageNo, pageSize }: { pageNo: number; pageSize: number },
      access: Access,
    ) {
      access.requireIn(namespace);
      directory.checkKnowsAll();
      const names = index
        .names(namespace, group)
        .filter((name) => access.mayRead(ofService({ namespace, group, name })));
      const start = (Math.max(1, pageNo) - 1) * pageSize;
      return { count: names.length, names: names.slice(start, start + pageSize) };
    },

    async create(service: ServiceKey, fields: ServiceFields, ephemeral: boolean): Promise<void> {
      const exists = new NamingRefusal("service-exists", `specified service ${label(service)} already exists!`);
      checkMetadata(fields, limits);
      if (index.exists(service)) throw exists;
      await stored.services
        .put(service, { ...defaultSettings(ephemeral), ...fields }, { ifVersion: 0 })
        .catch((error) => {
          throw error instanceof ApiError && error.code === "conflict" ? exists : error;
        });
    },

    update: (service: ServiceKey, fields: ServiceFields) => change(service, (settings) => ({ ...settings, ...fields })),

    updateCluster: (service: ServiceKey, cluster: ClusterSettings) =>
      change(service, (settings) => {
        const others = settings.clusters.filter(({ name }) => name !== cluster.name);
        if (others.length >= CLUSTERS_MAX) {
          throw new ApiError("limit_exceeded", `A service can have settings for at most ${CLUSTERS_MAX} clusters.`);
        }
        return { ...settings, clusters: [...others, cluster] };
      }),

    async remove(service: ServiceKey): Promise<void> {
      if (directory.instances(service).length > 0) {
        throw new NamingRefusal(
          "service-in-use",
          `Service ${label(service)} is not empty, can't be delete. Please unregister instance first`,
        );
      }
      const wasJustEmptied =
        clock.nowMs() - (shrunkAtMs.get(service) ?? Number.NEGATIVE_INFINITY) < DELETABLE_WHEN_EMPTY_MS;
      if (!wasJustEmptied) checkExists(service);
      shrunkAtMs.delete(service);
      if (stored.settingsOf(service)) await stored.services.delete(service);
    },
  };
}
