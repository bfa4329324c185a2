import { createHash } from "node:crypto";
import { once } from "node:events";
import { realpath, rm } from "node:fs/promises";
import { connect, createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { StartError } from "../options.ts";

/** The shortest limit among the systems that Node runs on. */
const SOCKET_PATH_BYTES_MAX = 100;

async function bind(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(path), "listening");
  return server.unref();
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code !== "ECONNREFUSED" && code !== "ENOENT";
  } finally {
    socket.destroy();
  }
}

async function take(path: string, folder: string): Promise<Server> {
  try {
    return await bind(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
  }
  if (await isListening(path)) {
    throw new StartError(`The data folder ${folder} is in use by another node. Give each node its own --data-dir.`);
  }
  await rm(path, { force: true });
  return bind(path);
}

/**
 * Locks a folder by listening on a socket in it, and returns the way to unlock. Unlike a file with a process id or
 * a time in it, this holds while its node is paused, and is free the moment that it dies.
 */
export async function lockFolder(folder: string): Promise<() => void> {
  const real = await realpath(folder);
  const name = `muster-${createHash("sha256").update(real).digest("hex").slice(0, 24)}`;
  const outside = process.platform === "win32" ? `\\\\.\\pipe\\${name}` : join(tmpdir(), `${name}.lock`);
  const inside = join(real, "lock");
  const fits = process.platform !== "win32" && Buffer.byteLength(inside) <= SOCKET_PATH_BYTES_MAX;
  const server = await take(fits ? inside : outside, folder).catch((error) => {
    // Some shared file systems hold no sockets.
    if (error instanceof StartError || !fits) throw error;
    return take(outside, folder);
  });
  return () => server.close();
}
