// The shapes that the gRPC and HTTP helpers share, as a client sees them.

export interface Instance {
  ip: string;
  port: number;
  weight?: number;
  healthy?: boolean;
  enabled?: boolean;
  clusterName?: string;
  metadata?: Record<string, string>;
}

export interface ServiceInfo {
  name: string;
  groupName: string;
  clusters: string;
  lastRefTime: number;
  hosts: Required<Instance>[];
}

/** The sorted `ip:port` of each host, since lists come in no set order. */
export function addressesOf(hosts: Instance[]): string[] {
  return hosts.map(({ ip, port }) => `${ip}:${port}`).sort();
}
