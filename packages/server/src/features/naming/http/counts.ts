import { freemem, loadavg, totalmem } from "node:os";
import type { Node } from "@muster/core";

/** The counts of Nacos's `/operator/metrics`. "Responsible" means owned by this node. */
export function namingCounts({ index, records, connections }: Node) {
  const counts = { serviceCount: 0, instanceCount: 0, subscribeCount: 0, responsibleInstanceCount: 0 };
  const ids = { connection: new Set<string>(), heartbeat: new Set<string>() };
  const own = new Set<string>();
  const persistent = new Set<string>();
  for (const service of index.keys()) {
    for (const address of index.stored(service)?.persistent.keys() ?? []) persistent.add(address);
    counts.serviceCount++;
    counts.instanceCount += index.list(service).length;
  }
  for (const { id, channel, subscriptions } of connections.all()) {
    counts.subscribeCount += subscriptions.size;
    ids[channel.polls ? "heartbeat" : "connection"].add(id);
    own.add(id);
  }
  for (const { id, kind, isOwn, instanceCount } of records.all()) {
    ids[kind].add(id);
    if (!isOwn) continue;
    own.add(id);
    counts.responsibleInstanceCount += instanceCount;
  }
  const { user, system } = process.cpuUsage();
  return {
    ...counts,
    clientCount: ids.connection.size + ids.heartbeat.size + persistent.size,
    connectionBasedClientCount: ids.connection.size,
    ephemeralIpPortClientCount: ids.heartbeat.size,
    persistentIpPortClientCount: persistent.size,
    responsibleClientCount: own.size,
    cpu: (user + system) / 1e6 / process.uptime(),
    load: loadavg()[0],
    mem: 1 - freemem() / totalmem(),
  };
}
