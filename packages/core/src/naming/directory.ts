import { ApiError } from "../errors.ts";
import { FILTERS_CACHED_MAX, PUSH_AFTER_SUBSCRIBE_MS } from "../limits.ts";
import type { Instance, ServiceKey } from "../model/instance.ts";
import { clusterFilter, type Filter, type Selection, type ServiceInfo } from "../model/service-info.ts";
import type { Context } from "../state/context.ts";
import type { ServiceIndex } from "./service-index.ts";

export type Directory = ReturnType<typeof createDirectory>;

/**
 * How far a list's stamp may run ahead of the hybrid clock. It is less than the delay of the second push after a
 * subscribe, which therefore outranks any stamp from the subscriber's previous node.
 */
const STAMP_LEAD_MAX_MS = PUSH_AFTER_SUBSCRIBE_MS / 2;

/** Answers consumers: the filtered lists, and their stamps. */
export function createDirectory({ hybrid, bus, vitals }: Context, index: ServiceIndex) {
  const filtered = new WeakMap<readonly Instance[], Map<string, Selection>>();
  /** The last stamp of each service, kept only until the clock has passed it. */
  const stamps = new Map<ServiceKey, { stamp: number; list: readonly Instance[] }>();
  let storeLoaded = true;

  const knowsAll = () => vitals.informed && storeLoaded;

  function unknown(subject: string): ApiError {
    const cause = `This node has not reached ${vitals.informed ? "its database" : "its peers"} since it started`;
    return new ApiError("unavailable", `${cause}, so it does not know ${subject}. Ask another node, or try again.`);
  }

  function checkKnowsAll(): void {
    if (!knowsAll()) throw unknown("all that is registered");
  }

  /** Every instance of the service, disabled ones too. */
  function instances(service: ServiceKey): readonly Instance[] {
    if (!knowsAll() && index.list(service).length === 0) throw unknown("whether this service has instances");
    return index.list(service);
  }

  function filter(service: ServiceKey, { clusters, healthyOnly }: Filter): Selection {
    const list = index.list(service);
    if (list.length === 0) return { hosts: list, isProtected: false };
    const cache = filtered.get(list) ?? new Map<string, Selection>();
    const key = healthyOnly ? `${clusters} healthy` : clusters;
    const cached = cache.get(key);
    if (cached) return cached;
    const passes = clusterFilter(clusters);
    const offered = list.filter(({ enabled, cluster }) => enabled && passes(cluster));
    const healthy = offered.filter((instance) => instance.healthy);
    const isProtected =
      healthy.length / offered.length <= (index.get(service)?.stored?.settings?.protectThreshold ?? -1);
    const unprotected = healthyOnly ? healthy : offered;
    const selected = {
      hosts: isProtected ? offered.map((one) => ({ ...one, healthy: true })) : unprotected,
      isProtected,
    };
    if (cache.size >= FILTERS_CACHED_MAX) cache.clear();
    filtered.set(list, cache.set(key, selected));
    return selected;
  }

  /** Nothing, where the answer would be "empty" and this node cannot vouch for that. */
  function selectIfKnown(service: ServiceKey, wanted: Filter): Selection | undefined {
    const selection = filter(service, wanted);
    return selection.hosts.length > 0 || knowsAll() ? selection : undefined;
  }

  function select(service: ServiceKey, wanted: Filter): Selection {
    const selection = selectIfKnown(service, wanted);
    if (!selection) throw unknown("whether this service has such instances");
    return selection;
  }

  function stamp(service: ServiceKey, mustRise: boolean): number {
    const nowMs = Math.floor(hybrid.nowMs());
    const list = index.list(service);
    const last = stamps.get(service);
    // Over 1,000 queries a second would run the stamps away from the clock, and an unchanged list needs no new one.
    if (!mustRise && last?.list === list && last.stamp >= nowMs + STAMP_LEAD_MAX_MS / 2) return last.stamp;
    const next = Math.max(nowMs, (last?.stamp ?? 0) + 1);
    hybrid.observe(next - STAMP_LEAD_MAX_MS);
    stamps.set(service, { stamp: next, list });
    return next;
  }

  return {
    selectIfKnown,
    instances,
    select,
    checkKnowsAll,

    /** Until the store is loaded, a service without instances here may still have persistent ones. */
    setStoreLoaded(loaded: boolean): void {
      const learnt = loaded && !storeLoaded;
      storeLoaded = loaded;
      if (learnt) bus.emit("NodeInformed", undefined);
    },

    nextStamp: (service: ServiceKey) => stamp(service, true),

    query(service: ServiceKey, wanted: Filter): ServiceInfo {
      return { service, clusters: wanted.clusters, ...select(service, wanted), stamp: stamp(service, false) };
    },

    tick(): void {
      const nowMs = Math.floor(hybrid.nowMs());
      for (const [service, last] of stamps) if (last.stamp < nowMs) stamps.delete(service);
    },
  };
}
