import { setMaxListeners } from "node:events";
import { createCache } from "./cache.ts";
import type { Client, ClientEvents, Status } from "./client-types.ts";
import { createConfig } from "./config.ts";
import type { Context } from "./context.ts";
import { createDiscovery } from "./discovery.ts";
import { MusterError } from "./errors.ts";
import { Listeners } from "./listeners.ts";
import { createLogin } from "./login.ts";
import { createRegistrations } from "./registrations.ts";
import { createFetch } from "./service-fetch.ts";
import { createServiceList } from "./service-list.ts";
import { readGroup, readServiceName } from "./service-name.ts";
import { readSettings, type Settings } from "./settings.ts";
import type { ConnectOptions } from "./types.ts";
import { Uplink } from "./uplink.ts";

/** Connects to any of the servers that is up. The client keeps the process alive until it is closed. */
export async function connect(options: ConnectOptions): Promise<Client> {
  const settings = readSettings(options);
  const { client, naming } = createClient(settings);
  const firstRound = async (signal: AbortSignal) => {
    naming.start();
    while (!naming.connection) {
      if (naming.error?.code === "unauthenticated") throw naming.error;
      if (naming.status === "disconnected" && settings.startOffline) return;
      await naming.changes.next(signal);
    }
  };
  try {
    const servers = settings.servers.map(({ name }) => name).join(", ");
    await naming.call(`connect to ${servers}`, { signal: settings.signal }, firstRound);
  } catch (error) {
    if (settings.startOffline && error instanceof MusterError && error.code === "unavailable") {
      naming.giveUpWaiting();
    } else {
      await client.close();
      throw error;
    }
  }
  return client;
}

function createClient(settings: Settings): { client: Client; naming: Uplink } {
  const listeners = new Listeners<ClientEvents>("status", "warning");
  const [closed, stopped] = [new AbortController(), new AbortController()];
  // Each watch and each call in progress listens.
  setMaxListeners(0, closed.signal, stopped.signal);
  const warn = (warning: MusterError) => {
    if (!listeners.emit("warning", warning)) process.emitWarning(warning);
  };
  const cache = createCache(settings.cacheDir, warn);
  const context: Context = {
    settings,
    login: createLogin(settings, stopped.signal),
    cache,
    closed: closed.signal,
    warn,
  };
  let status: Status = "reconnecting";
  let closing: Promise<void> | undefined;

  // Nacos ties what it does with a connection to its `module` label, so each module has its own.
  const naming = new Uplink("naming", context, onStatus);
  const config = new Uplink("config", context, onStatus, naming);
  const registrations = createRegistrations(naming);
  const discovery = createDiscovery(naming);
  const serviceList = createServiceList(naming);
  const named = (service: string, options?: { group?: string | undefined }) =>
    readServiceName(settings, service, options);

  function onStatus(uplink: Uplink): void {
    const either = (wanted: Status) => naming.status === wanted || config.status === wanted;
    const worst = (["disconnected", "reconnecting"] as const).find(either) ?? "connected";
    if (worst === status || closed.signal.aborted) return;
    status = worst;
    const error = uplink.error ?? naming.error ?? config.error;
    listeners.emit("status", status === "connected" ? { status, server: client.server } : { status, error });
  }

  async function shutDown(): Promise<void> {
    status = "closed";
    closed.abort(new MusterError("closed", "The client is closed."));
    config.stop();
    await registrations.close();
    naming.stop();
    stopped.abort(closed.signal.reason);
    await cache.flush();
    listeners.emit("status", { status });
  }
  const close = () => (closing ??= shutDown());

  const client: Client = {
    get status() {
      return status;
    },
    get server() {
      return naming.connection?.server.name;
    },
    config: createConfig(config),
    register: async (service, instance, options) => registrations.register(named(service, options), instance, options),
    query: async (service, options) => discovery.query(named(service, options), options),
    watch: (service, options) => discovery.watch(named(service, options), options),
    services: async (options) => serviceList.read(readGroup(settings, options), options),
    watchServices: (pattern, options) => serviceList.watch(readGroup(settings, options), pattern, options?.signal),
    pick: async (service, options) => discovery.pick(named(service, options), options),
    fetch: createFetch(async (service, signal, avoid) => discovery.pick(named(service), { signal }, avoid)),
    on: listeners.on,
    close,
    [Symbol.asyncDispose]: close,
  };
  return { client, naming };
}
