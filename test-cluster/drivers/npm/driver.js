// A driver over the npm package `nacos`. It speaks the line protocol of ../README.md.
import { Console } from "node:console";
import os from "node:os";
import { createInterface } from "node:readline";

// The SDK has no setting for the address that it asks UDP pushes to be sent to: it takes the first interface's.
const loopback = [{ family: "IPv4", address: "127.0.0.1" }];
os.networkInterfaces = () => ({ eth0: loopback, en0: loopback });
const { default: nacos } = await import("nacos");

const logger = new Console(process.stderr);
const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
const listeners = new Map();
let settings;
let naming;
let configClient;

const toSdk = ({ cluster, ...instance }) => ({ ...instance, clusterName: cluster });
const describe = (hosts) =>
  hosts.map(({ ip, port, weight, clusterName, healthy, ephemeral, metadata }) => {
    return { ip, port, weight, cluster: clusterName, healthy, ephemeral, metadata };
  });
const topic = ({ service, group, clusters }) => ({ serviceName: service, groupName: group, clusters: clusters.join() });

function config() {
  // NacosConfigClient wraps this class to share it between processes, through a fixed port on every interface.
  configClient ??= new nacos.DataClient({ ...settings, cacheDir: "cache" }).on("error", logger.error);
  return configClient;
}

const commands = {
  async connect({ id, op, servers, ...access }) {
    settings = { ...access, serverList: servers, serverAddr: servers, logger };
    naming = new nacos.NacosNamingClient(settings);
    await naming.ready();
  },
  register: ({ service, group, instance }) => naming.registerInstance(service, toSdk(instance), group),
  deregister: ({ service, group, instance }) => naming.deregisterInstance(service, toSdk(instance), group),
  subscribe(command) {
    const { listener } = command;
    listeners.set(listener, (hosts) => send({ listener, value: describe(hosts) }));
    naming.subscribe(topic(command), listeners.get(listener));
  },
  unsubscribe: (command) => naming.unSubscribe(topic(command), listeners.get(command.listener)),
  async listInstances({ service, group, clusters }) {
    return describe(await naming.getAllInstances(service, group, clusters.join(), false));
  },
  async listServices({ group, page, pageSize }) {
    // The SDK has this call, but its client class does not pass it on.
    const { count, data } = await naming._serverProxy.getServiceList(page, pageSize, group);
    return { count, names: data };
  },
  publishConfig({ dataId, group, content, casMd5 }) {
    if (casMd5 !== undefined) throw new Error("this SDK has no compare-and-set");
    return config().publishSingle(dataId, group, content);
  },
  getConfig: ({ dataId, group }) => config().getConfig(dataId, group),
  removeConfig: ({ dataId, group }) => config().remove(dataId, group),
  listenConfig({ listener, dataId, group }) {
    config().subscribe({ dataId, group }, (value) => send({ listener, value }));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  try {
    if (!Object.hasOwn(commands, command.op)) throw new Error(`this SDK has no ${command.op}`);
    send({ id: command.id, result: await commands[command.op](command) });
  } catch (error) {
    send({ id: command.id, error: String(error) });
  }
}
process.exit(0);
