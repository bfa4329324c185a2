// For `muster migrate`. The workspace exports it, and the packed SDK does not.
import { Connection } from "./connection.ts";
import { createLogin } from "./login.ts";
import { readSettings } from "./settings.ts";

/** Opens a config connection to the first server, for as long as `use` runs. Nothing is cached or tried again. */
export async function withConfigConnection<Result>(
  options: Parameters<typeof readSettings>[0],
  use: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const settings = readSettings(options);
  const [server] = settings.servers;
  if (!server) throw new Error("Settings have at least one server.");
  const done = new AbortController();
  const login = createLogin(settings, done.signal);
  const connection = new Connection(server, { module: "config", settings, login, onPush: () => false, onLost() {} });
  try {
    await connection.handshake(done.signal);
    return await use(connection);
  } finally {
    connection.close();
    done.abort();
  }
}
