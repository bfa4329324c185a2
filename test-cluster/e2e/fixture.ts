import { afterAll, test as base, beforeAll, expect } from "vitest";
import { type Cluster, type ClusterNode, type ClusterOptions, startCluster } from "../harness/cluster.ts";
import { type ClientOptions, connectGrpc, type GrpcClient } from "../harness/grpc-client.ts";
import { list, type Params } from "../harness/http.ts";
import { addressesOf, type Instance } from "../harness/nacos.ts";
import { eventually } from "../harness/wait.ts";

/** One cluster for the whole file. The array is filled before the first test. */
export function sharedNodes(options?: ClusterOptions): ClusterNode[] {
  const nodes: ClusterNode[] = [];
  let cluster: Cluster | undefined;
  beforeAll(async () => {
    cluster = await startCluster(options);
    nodes.push(...cluster.nodes);
  });
  afterAll(() => cluster?.stop());
  return nodes;
}

let services = 0;
let instances = 0;

export const test = base.extend<{
  /** A name that no other test uses. */
  service: string;
  /** Connects a client that is closed when the test ends. */
  connect: (node: ClusterNode, options?: ClientOptions) => Promise<GrpcClient>;
}>({
  service: ({ task: _ }, use) => use(`service-${++services}`),
  connect: async ({ task: _ }, use) => {
    const clients: GrpcClient[] = [];
    await use(async (node, options) => {
      const client = await connectGrpc(node, options);
      clients.push(client);
      return client;
    });
    for (const client of clients) client.close();
  },
});

/** An instance at an address that no other test uses. */
export function newInstance(fields: Partial<Instance> = {}): Instance {
  return { ip: "127.0.0.2", port: 1000 + ++instances, ...fields };
}

/** Waits until each node lists exactly these addresses. */
export function expectListed(nodes: ClusterNode[], service: string, expected: Instance[], more: Params = {}) {
  return eventually(async () => {
    for (const node of nodes) {
      const { hosts } = await list(node, service, more);
      expect(addressesOf(hosts), `the list on ${node.address}`).toEqual(addressesOf(expected));
    }
  });
}

/** Waits until the last list pushed to the client has exactly these addresses, and returns it. */
export function expectPushed(client: GrpcClient, service: string, expected: Instance[]) {
  return eventually(() => {
    const last = client.lastList(service);
    if (!last) throw new Error(`Nothing has been pushed for ${service}.`);
    expect(addressesOf(last.hosts)).toEqual(addressesOf(expected));
    return last;
  });
}

/** Subscribes and waits out the two pushes that follow, so that any later push is caused by a change. */
export async function subscribeAndSettle(client: GrpcClient, service: string): Promise<void> {
  await client.subscribe(service);
  await eventually(() => expect(client.lists(service)).toHaveLength(2));
}

/** A host as both protocols must write it: every field present, and none null. */
export function defaultHost(service: string, { ip, port }: Instance) {
  return {
    instanceId: `${ip}#${port}#DEFAULT#DEFAULT_GROUP@@${service}`,
    ip,
    port,
    weight: 1,
    healthy: true,
    enabled: true,
    ephemeral: true,
    clusterName: "DEFAULT",
    serviceName: `DEFAULT_GROUP@@${service}`,
    metadata: {},
    instanceHeartBeatInterval: 5000,
    instanceHeartBeatTimeOut: 15000,
    ipDeleteTimeout: 30000,
    instanceIdGenerator: "simple",
  };
}

/** The ServiceInfo of an unfiltered list in the default group, as HTTP gives it. */
export function defaultServiceInfo(name: string, hosts: object[]) {
  return {
    name,
    groupName: "DEFAULT_GROUP",
    clusters: "",
    cacheMillis: 10000,
    hosts,
    lastRefTime: expect.toSatisfy((stamp) => Number.isInteger(stamp) && Math.abs(stamp - Date.now()) < 60_000),
    checksum: "",
    allIPs: false,
    reachProtectionThreshold: false,
    valid: true,
  };
}

export const SUCCESS = { resultCode: 200, errorCode: 0, success: true };
