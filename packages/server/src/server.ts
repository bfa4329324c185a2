import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { join } from "node:path";
import { createNode } from "@muster/core";
import { createStore, UnusableStore } from "@muster/store";
import type { Logger } from "pino";
import { createAuth } from "./access/auth.ts";
import { openDataFolder } from "./cluster/data-folder.ts";
import { distroRoutes, distroTransport } from "./cluster/distro-transport.ts";
import { handOver } from "./cluster/hand-over.ts";
import { createAnnouncer, storeRoutes } from "./cluster/store-notices.ts";
import { addAccountRoutes } from "./features/accounts/users.ts";
import { addConfigApi } from "./features/config/index.ts";
import { createConfigService } from "./features/config/service.ts";
import { addConsole } from "./features/console/page.ts";
import { addExplainApi } from "./features/explain/index.ts";
import { namingHandlers } from "./features/naming/grpc.ts";
import { addNamingRoutes } from "./features/naming/http/routes.ts";
import { createNaming } from "./features/naming/naming.ts";
import { addOperatorApi } from "./features/status/index.ts";
import { addClusterRoutes } from "./features/status/nacos-routes.ts";
import { createSystemClock } from "./lib/system-clock.ts";
import { type Member, type RunningServer, type ServerOptions, StartError } from "./options.ts";
import { createGrpcServer } from "./ports/grpc/grpc-server.ts";
import { createHttpServer } from "./ports/http/http-server.ts";
import { listen } from "./ports/listen.ts";
import { createPauseGate } from "./ports/pause-gate.ts";
import { createPeerClient } from "./ports/peers/peer-client.ts";
import { createPeerServer } from "./ports/peers/peer-server.ts";
import { loadTls } from "./ports/tls.ts";

const BOOT_IDS = 2 ** 48 - 1;

/** The composition root: starts one node, and resolves once its HTTP and peer ports listen. */
export async function startServer(options: ServerOptions, log: Logger): Promise<RunningServer> {
  const { host, advertise, clusterSecret, dataDir, historyDays, limits, trustedProxies, onLoopback } = options;
  const clock = createSystemClock();
  const tls = options.tls && (await loadTls(options.tls, clock, log));
  const folder = await openDataFolder(dataDir, log);
  const store = createStore({
    url: options.db ?? (options.members.length === 0 ? `sqlite:${join(dataDir, "muster.db")}` : undefined),
    dumpPath: join(dataDir, "dump"),
    historyDays,
    clock,
    log,
    announce: (seq) => announce(seq),
  });
  const peers = createPeerClient(clusterSecret, store.id, tls, log);
  let onServing = () => {};
  const caughtUp = new Promise<void>((resolve) => {
    onServing = resolve;
  });

  const node = createNode({
    identity: { member: advertise, boot: randomInt(1, BOOT_IDS), generation: folder.generation },
    startStampMs: folder.startStampMs,
    clock,
    wallClockMs: Date.now,
    transport: distroTransport(peers),
    log,
    saveGeneration: folder.save,
    onServing,
  });

  const announce = createAnnouncer(node, peers, clock, log);

  const pauseGate = createPauseGate(node);
  const abilities = { supportPersistentInstanceByGrpc: true, fuzzyWatch: true, lock: false, mcp: false };
  const isServing = () => grpc.listener.listening;
  const ownNames = [host, advertise.replace(/:\d+$/, ""), ...options.allowedHosts].map((name) => name.toLowerCase());
  const isOurName = (name: string) => ownNames.includes(name);
  const auth = createAuth(options.auth, store, clock, log);
  const naming = createNaming({ node, store, peers, options, log });
  const shared = { node, auth, limits, tls, pauseGate, log };
  const http = createHttpServer({ ...shared, isServing, trustedProxies, isOurName, onLoopback });
  addConsole(http);
  addAccountRoutes(http, auth, log);
  addNamingRoutes(http, naming, auth, log);
  addClusterRoutes(http, { node, store, isServing, authEnabled: auth.enabled, log });
  const explainApi = addExplainApi(http, naming, peers);
  const configApi = addConfigApi({
    http,
    node,
    config: createConfigService(store, log),
    peers,
    pollsMax: limits.maxPolls,
    log,
  });
  const configStats = configApi.stats;
  const operatorApi = addOperatorApi({ http, naming, store, peers, auth, options, isServing, configStats });
  // Neither a poll nor a UDP subscription knows its user, and both are made again within seconds.
  auth.accounts.onRevoked(configApi.releasePolls);
  auth.accounts.onRevoked(naming.udp.endAll);
  const handlers = { ...namingHandlers(naming), ...configApi.handlers };
  const grpc = createGrpcServer({ ...shared, handlers, abilities });
  const peerRoutes = {
    ...operatorApi.peerRoutes,
    ...distroRoutes(node),
    ...storeRoutes(store),
    ...configApi.peerRoutes,
    ...explainApi.peerRoutes,
    ...naming.clients.peerRoutes,
  };
  const peerServer = createPeerServer(peerRoutes, clusterSecret, store.id, tls);
  const listenForSdks = (server = grpc.listener) =>
    listen(server, host, options.grpcPort, "SDKs (gRPC)", "--grpc-port");

  function setMembers(members: Member[]): void {
    peers.setMembers(members);
    node.membership.setMembers(members.map(({ id }) => id));
  }

  async function release(): Promise<void> {
    clock.stop();
    grpc.close();
    naming.udp.close();
    peers.close();
    peerServer.close().closeAllConnections();
    http.server.close().closeAllConnections();
    await store.close();
    await folder.close();
  }

  try {
    setMembers(options.members);
    folder.attach(node);
    await http.ready();
    await listen(http.server, host, options.port, "HTTP", "--port");
    // The SDK port opens only once the node has caught up, which is too late to learn that it is taken.
    const trial = createServer((socket) => socket.destroy());
    await listenForSdks(trial);
    trial.close();
    // Before any word with a peer, which must be refused if it uses another store.
    await store.open();
    await auth.start();
    naming.start();
    if (options.members.length > 0) await listen(peerServer, host, options.peerPort, "peers", "--peer-port");
  } catch (error) {
    await release();
    throw error instanceof UnusableStore ? new StartError(error.message) : error;
  }
  node.start();

  let closing: Promise<void> | undefined;
  const ready = caughtUp.then(async () => {
    if (closing) return;
    folder.keepCheckpoint(node);
    await listenForSdks();
    const { port, grpcPort } = options;
    log.info({ member: advertise, generation: node.self.generation, host, port, grpcPort }, "Ready");
  });

  return {
    ready,
    setMembers,
    close() {
      configApi.releasePolls();
      closing ??= handOver(node, grpc).then(release);
      return closing;
    },
  };
}
