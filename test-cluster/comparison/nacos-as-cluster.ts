import { parseNacosAddress } from "./nacos-address.ts";

/** Takes the place of the harness's `startCluster`: all three nodes are the one server at `NACOS_ADDRESS`. */
export async function startCluster() {
  const server = parseNacosAddress(process.env.NACOS_ADDRESS);
  return { nodes: [server, server, server], stop: async () => {} };
}
