// A Nacos with an encryption plugin decrypts whatever its admin routes return. Only an SDK's call gets what is stored.
import { z } from "zod";
import { Connection } from "../../../client/src/connection.ts";
import { createLogin } from "../../../client/src/login.ts";
import { readSettings } from "../../../client/src/settings.ts";
import { type ConfigKey, Trimmed } from "../config/api.ts";
import type { Target } from "../remote/transport.ts";

const Stored = z.object({ content: z.string(), encryptedDataKey: Trimmed });

export async function readCiphertext({ urls, tls, login: auth, timeoutMs }: Target, key: ConfigKey) {
  const secure = urls[0]?.protocol === "https:";
  const servers = urls.map(({ hostname, port }) => `${hostname}:${port || (secure ? 443 : 80)}`);
  const settings = readSettings({ servers, auth, timeoutMs, tls: secure && tls });
  const [server] = settings.servers;
  if (!server) throw new Error("A target has at least one address.");
  const done = new AbortController();
  const login = createLogin(settings, done.signal);
  const connection = new Connection(server, { module: "config", settings, login, onPush: () => false, onLost() {} });
  try {
    await connection.handshake(done.signal);
    const { namespace: tenant, group, dataId } = key;
    return connection.read(Stored, await connection.request("ConfigQueryRequest", { tenant, group, dataId }));
  } finally {
    connection.close();
    done.abort();
  }
}
