import { createSocket, type RemoteInfo, type Socket } from "node:dgram";
import { isIP } from "node:net";
import { gzipSync } from "node:zlib";
import type { ClientChannel, ClientDescription, Connection, Node, PushMessage, ServiceKey } from "@muster/core";
import type { Logger } from "pino";
import { asLabel, detached } from "../../lib/text.ts";
import { serviceInfoJson } from "../../nacos/service-json.ts";
import type { UdpPolicy } from "../../options.ts";

export interface Poll {
  sourceIp: string;
  clientIp: string | undefined;
  udpPort: number;
  agent: string;
  app: string;
}

/** Three of the SDKs' polls. */
const LIFETIME_MS = 30_000;
const SWEEP_MS = 5_000;
const SUBSCRIPTIONS_MAX = 100_000;
const GZIP_FROM_BYTES = 1024;
const DATAGRAM_BYTES_MAX = 65_507;
/** The clients that listen for pushes. Others may name a port where nothing reads. */
const AGENTS = /^(Nacos-(Java|Go|C|CSharp)-Client|vip-client4cpp|Nacos-DNS):v?\d/i;

const packets = new WeakMap<PushMessage, Buffer>();

function packetOf(message: PushMessage): Buffer {
  let packet = packets.get(message);
  if (!packet) {
    const data = serviceInfoJson(message, "grouped");
    packet = Buffer.from(JSON.stringify({ type: "dom", data, lastRefTime: Number(message.requestId) }));
    if (packet.length >= GZIP_FROM_BYTES) packet = gzipSync(packet);
    packets.set(message, packet);
  }
  return packet;
}

/** A 1.x subscriber's way to be pushed to. */
class UdpChannel implements ClientChannel {
  readonly polls = true;
  readonly graceMs = 0;
  readonly renewedAtMs = new Map<ServiceKey, number>();
  readonly #description: ClientDescription;
  readonly #send: (packet: Buffer) => void;

  constructor(ip: string, { udpPort, agent, app }: Poll, send: (packet: Buffer) => void) {
    this.#description = { ip, port: udpPort, agent: asLabel(agent), app: asLabel(app) };
    this.#send = send;
  }

  describe(): ClientDescription {
    return this.#description;
  }

  /** A list too long for one datagram is left to the client's next poll. */
  push(message: PushMessage): void {
    const packet = packetOf(message);
    if (packet.length <= DATAGRAM_BYTES_MAX) this.#send(packet);
  }

  probe(): void {}
  close(): void {}
}

/** Subscribes the clients that poll over HTTP and name a UDP port. Their pushes take the same path as all others. */
export function createUdpPush({ connections, clock }: Node, host: string, policy: UdpPolicy, log: Logger) {
  /** By `ip:port`, then by cluster filter: one client may poll a service with several, and files each apart. */
  const clients = new Map<string, Map<string, Connection<UdpChannel>>>();
  const sockets = new Map<number, Socket>();
  let subscriptions = 0;

  function acked(packet: Buffer, { address, port }: RemoteInfo): void {
    // Some SDKs send the id as text, and some as a number.
    const requestId = /"lastRefTime"\s*:\s*"?(\d{1,16})/.exec(packet.toString("latin1", 0, 256))?.[1];
    if (!requestId) return;
    for (const connection of clients.get(`${address}:${port}`)?.values() ?? [])
      connections.acked(connection, requestId, true);
  }

  function socketFor(family: number): Socket {
    let socket = sockets.get(family);
    if (!socket) {
      socket = createSocket(family === 6 ? "udp6" : "udp4", acked).unref();
      socket.on("error", ({ message }) => log.warn({ reason: message }, "UDP push fails; its clients still poll"));
      // `::` listens for both families, but a UDP socket has one.
      socket.bind(0, host === "::" && family === 4 ? "0.0.0.0" : host);
      sockets.set(family, socket);
    }
    return socket;
  }

  function open(ip: string, poll: Poll, clusters: string): Connection<UdpChannel> {
    const { udpPort } = poll;
    const address = `${ip}:${udpPort}`;
    const channel = new UdpChannel(ip, poll, (packet) => socketFor(isIP(ip)).send(packet, udpPort, ip, () => {}));
    const connection = connections.open(`${address}#udp${clusters && `#${clusters}`}`, channel);
    clients.set(address, (clients.get(address) ?? new Map()).set(clusters, connection));
    return connection;
  }

  function endOlderThan(ageMs: number): void {
    for (const [address, byClusters] of clients) {
      for (const [clusters, connection] of byClusters) {
        const { renewedAtMs } = connection.channel;
        for (const [service, atMs] of renewedAtMs) {
          if (clock.nowMs() - atMs < ageMs) continue;
          renewedAtMs.delete(service);
          subscriptions--;
          connections.unsubscribe(connection, service);
        }
        if (renewedAtMs.size > 0) continue;
        byClusters.delete(clusters);
        connections.closedByClient(connection);
      }
      if (byClusters.size === 0) clients.delete(address);
    }
  }

  function sweep(): void {
    endOlderThan(LIFETIME_MS);
    clock.after(SWEEP_MS, sweep);
  }
  clock.after(SWEEP_MS, sweep);

  return {
    /** Starts or renews a subscription. Tells whether the client has one; if not, it still has its polls. */
    polled(service: ServiceKey, filter: string, poll: Poll): boolean {
      if (policy === "off" || poll.udpPort === 0 || !AGENTS.test(poll.agent)) return false;
      const ip = policy === "any" && poll.clientIp && isIP(poll.clientIp) ? detached(poll.clientIp) : poll.sourceIp;
      const clusters = detached(filter);
      const known = clients.get(`${ip}:${poll.udpPort}`)?.get(clusters);
      const isNew = !known?.subscriptions.has(service);
      if (!isIP(ip) || (isNew && subscriptions >= SUBSCRIPTIONS_MAX)) return false;
      const connection = known ?? open(ip, poll, clusters);
      connection.channel.renewedAtMs.set(service, clock.nowMs());
      if (!isNew) return true;
      subscriptions++;
      connections.subscribe(connection, service, clusters);
      return true;
    },

    /** Those that still may subscribe do so with their next poll. */
    endAll: (): void => endOlderThan(0),

    close(): void {
      for (const socket of sockets.values()) socket.close();
    },
  };
}
