// Other servers, as the command line describes them.
import { InvalidArgumentError } from "commander";
import { isPeer } from "./results.ts";
import { type Server, spawnServer, type Target } from "./target.ts";

const GRPC_PORT_OFFSET = 1000;

export type Named<T> = Map<string, T>;

/** Makes the parser of a repeatable `NAME=VALUE` flag. */
export function named<T>(parse: (value: string) => T) {
  return (text: string, earlier: Named<T> = new Map()): Named<T> => {
    const [, name, value] = /^([a-z][a-z0-9.-]*)\s*=\s*(\S.*)$/s.exec(text.trim()) ?? [];
    if (!name || !value) throw new InvalidArgumentError("Write NAME=VALUE, with a name of a-z, 0-9, dots and dashes.");
    if (!isPeer(name)) throw new InvalidArgumentError(`The tool starts ${name} itself. Choose another name.`);
    if (earlier.has(name)) throw new InvalidArgumentError(`${name} is given twice.`);
    return new Map(earlier).set(name, parse(value));
  };
}

export function parseServers(list: string): Server[] {
  return list.split(",").map((entry) => {
    const [, host, port, pid] = /^([\w.-]+):(\d+)@(\d+)$/.exec(entry.trim()) ?? [];
    const grpcPort = Number(port) + GRPC_PORT_OFFSET;
    if (!host || grpcPort > 65_535)
      throw new InvalidArgumentError("Write each node as HOST:PORT@PID, with its main port.");
    return { host, grpcPort, pid: Number(pid) };
  });
}

export interface PeerFlags {
  peer?: Named<Server[]>;
  start?: Named<string>;
  note?: Named<string>;
}

export function peerTargets({ peer, start, note }: PeerFlags): Target[] {
  return [...new Set([...(peer?.keys() ?? []), ...(start?.keys() ?? [])])].map((name) => {
    const [servers, command] = [peer?.get(name), start?.get(name)];
    const startAlone = () =>
      spawnServer(({ port, dataDir }) => ({
        // With exec, the shell's process id becomes the server's.
        command: ["sh", "-c", `exec ${command}`],
        env: { PORT: String(port), DATA_DIR: dataDir },
      }));
    return {
      name,
      note: note?.get(name) ?? "version not given",
      servers: servers && (async () => servers),
      startAlone: command ? startAlone : undefined,
    };
  });
}
