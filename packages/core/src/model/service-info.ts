import type { Instance, ServiceKey } from "./instance.ts";

export interface Filter {
  /** A comma list as the client sent it, since it is part of the client's cache key. "" means all. */
  clusters: string;
  healthyOnly: boolean;
}

/** The instances that pass a filter. It is the same object until the service changes. */
export interface Selection {
  /** An adapter encodes each array once. */
  hosts: readonly Instance[];
  /** So few are healthy that all are reported as healthy, lest the few be overrun. */
  isProtected: boolean;
}

/** An answer for a consumer. */
export interface ServiceInfo extends Selection {
  service: ServiceKey;
  clusters: string;
  /** SDKs ignore a list whose stamp does not rise. */
  stamp: number;
}

/** Gives a test for the clusters that a filter's comma list lets through. */
export function clusterFilter(clusters: string): (cluster: string) => boolean {
  const wanted = new Set(clusters.split(",").flatMap((name) => name.trim() || []));
  return (cluster) => wanted.size === 0 || wanted.has(cluster);
}
