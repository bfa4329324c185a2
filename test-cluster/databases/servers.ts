// PostgreSQL and MariaDB from Debian's packages, and MySQL, each on loopback in a temporary folder.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createConnection } from "mysql2/promise";
import pg from "pg";
import { reservePorts } from "../harness/ports.ts";
import { createTempFolder, spawnChild } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";
import type { Backend, TestDatabase } from "./backend.ts";

const PASSWORD = "s3cr3t/p@ss word";
const POSTGRES_FOLDER = "/usr/lib/postgresql";
const IS_ROOT = process.getuid?.() === 0;

interface ServerDatabase extends TestDatabase {
  /** Like `cut`, but connections stay open and get no answer. */
  silence(): void;
}

interface Server {
  scheme: string;
  command: string[];
  setUp: string[];
  create(name: string): string;
  connect(name: string): Promise<{ run: TestDatabase["run"]; end(): Promise<void> }>;
  backUp(name: string, file: string): string[];
  restore(name: string, file: string): string[];
}

function need(path: string): string {
  if (!existsSync(path)) throw new Error(`${path} is missing. Run: bash .ci/databases`);
  return path;
}

async function runToEnd(command: string[]): Promise<void> {
  const child = spawnChild(command, { cwd: "/" });
  if ((await child.exited) !== 0) throw new Error(`${command.join(" ")} failed:\n${child.output()}`);
}

/** Muster reaches the server through this, so that a test can break the way without a slow restart. */
async function startRelay(port: number) {
  const sockets = new Set<Socket>();
  let state: "open" | "cut" | "silent" = "open";
  const server = createServer({ noDelay: true }, (near) => {
    if (state === "cut") return near.destroy();
    const ends = state === "silent" ? [near] : [near, connect({ host: "127.0.0.1", port, noDelay: true })];
    for (const end of ends) {
      sockets.add(end);
      end.on("error", () => {}).on("close", () => ends.map((one) => sockets.delete(one.destroy())));
    }
    if (ends[1]) near.pipe(ends[1]).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  function set(next: typeof state): void {
    state = next;
    for (const socket of sockets) next === "silent" ? socket.unpipe() : socket.destroy();
  }
  async function end(): Promise<void> {
    set("cut");
    server.close();
  }
  return { port: (server.address() as AddressInfo).port, set, end };
}

async function start(install: (folder: string, port: number) => Promise<Server>) {
  const folder = createTempFolder();
  const { port, release } = await reservePorts();
  const server = await install(folder.path, port);
  const child = spawnChild(server.command, { cwd: "/" });
  const admin = await eventually(() => server.connect(""), { timeoutMs: 60_000, intervalMs: 100 }).catch((error) => {
    throw new Error(`${error.message}. The server's log:\n${child.output()}`);
  });
  for (const sql of server.setUp) await admin.run(sql);
  const held: { end(): Promise<void> }[] = [admin];
  let count = 0;
  let creating: Promise<unknown> = Promise.resolve();

  async function createDatabase(): Promise<ServerDatabase> {
    const name = `muster${count++}`;
    creating = creating.then(() => admin.run(server.create(name)));
    await creating;
    const [own, relay] = [await server.connect(name), await startRelay(port)];
    held.push(own, relay);
    return {
      url: `${server.scheme}://app:${encodeURIComponent(PASSWORD)}@127.0.0.1:${relay.port}/${name}`,
      run: own.run,
      cut: async () => relay.set("cut"),
      silence: () => relay.set("silent"),
      mend: async () => relay.set("open"),
      async backUp() {
        const file = join(folder.path, `${name}.sql`);
        await runToEnd(server.backUp(name, file));
        return () => runToEnd(server.restore(name, file));
      },
    };
  }

  async function stop(): Promise<void> {
    await Promise.all(held.map((one) => one.end()));
    // On this signal both end their own children at once, and PostgreSQL frees its shared memory.
    await child.kill("SIGQUIT");
    release();
    await folder.remove();
  }
  return { createDatabase, stop } satisfies Backend;
}

export const startPostgres = () =>
  start(async (folder, port) => {
    const [version = ""] = readdirSync(need(POSTGRES_FOLDER)).sort((a, b) => Number(b) - Number(a));
    const program = (name: string) => need(join(POSTGRES_FOLDER, version, "bin", name));
    // PostgreSQL refuses to run as root.
    const asOwner = IS_ROOT ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] : [];
    if (IS_ROOT) chownSync(folder, Number(execFileSync("id", ["-u", "nobody"])), 0);
    const data = ["-D", join(folder, "data")];
    // A collation that is not byte order, as most real servers have.
    const locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
    const logins = ["--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256"];
    await runToEnd([...asOwner, program("initdb"), ...data, "--no-sync", ...locale, ...logins]);
    const client = ["--host", folder, "--port", String(port), "--username=admin"];
    return {
      scheme: "postgres",
      command: [...asOwner, program("postgres"), ...data, "-h", "127.0.0.1", "-p", String(port), "-k", folder],
      setUp: [`create role app login password '${PASSWORD}'`],
      create: (name) => `create database ${name} owner app`,
      async connect(name) {
        const own = new pg.Client({ host: folder, port, user: "admin", database: name || "postgres" });
        await own.connect();
        return { run: async (sql) => (await own.query(sql)).rows, end: () => own.end() };
      },
      backUp: (name, file) => [program("pg_dump"), ...client, "--format=custom", "--file", file, name],
      restore: (name, file) => [program("pg_restore"), ...client, "--clean", "--single-transaction", "-d", name, file],
    };
  });

/** MariaDB and MySQL differ in the names of their programs, and in a few flags. */
const startMySqlKind = (programs: { initialize: string[]; server: string[]; backUp: string[]; client: string }) =>
  start(async (folder, port) => {
    const socketPath = join(folder, "socket");
    const shared = ["--no-defaults", `--datadir=${join(folder, "data")}`, `--tmpdir=${folder}`, "--skip-name-resolve"];
    if (IS_ROOT) shared.push("--user=root");
    const login = ["--no-defaults", `--socket=${socketPath}`, "--user=root"];
    const address = ["--bind-address=127.0.0.1", `--port=${port}`, `--socket=${socketPath}`];
    // The programs take --no-defaults only as their first flag.
    const command = (own: string[], flags: string[]) => own.toSpliced(1, 0, ...flags);
    await runToEnd(command(programs.initialize, shared));
    return {
      scheme: "mysql",
      // Muster must not depend on the server's mode, nor on its default character set, which in MariaDB is Latin-1.
      command: command(programs.server, [...shared, ...address, "--sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES"]),
      setUp: [`create user app identified by '${PASSWORD}'`, "grant all on `muster%`.* to app"],
      create: (name) => `create database ${name}`,
      async connect(name) {
        const own = await createConnection({ socketPath, user: "root", database: name });
        return { run: async (sql) => (await own.query(sql))[0] as Record<string, unknown>[], end: () => own.end() };
      },
      backUp: (name, file) => [
        ...command(programs.backUp, login),
        "--single-transaction",
        `--result-file=${file}`,
        name,
      ],
      restore: (name, file) => ["sh", "-c", 'exec "$@" < "$0"', file, programs.client, ...login, name],
    };
  });

export function startMariaDb() {
  const smallLog = "--innodb-log-file-size=32M";
  const install = need("/usr/bin/mariadb-install-db");
  return startMySqlKind({
    initialize: [install, smallLog, "--auth-root-authentication-method=normal", "--skip-test-db"],
    server: [need("/usr/sbin/mariadbd"), smallLog],
    backUp: ["mariadb-dump"],
    client: "mariadb",
  });
}

/** Debian has no MySQL, and gives its programs' names to MariaDB's. */
export function startMySql() {
  const folder = process.env.MYSQL_BIN;
  if (!folder)
    throw new Error("Set MYSQL_BIN to the folder that holds mysqld, mysql and mysqldump of MySQL 8 or later.");
  const server = join(folder, "mysqld");
  return startMySqlKind({
    initialize: [server, "--initialize-insecure"],
    // Its X protocol would listen on every interface.
    server: [server, "--mysqlx=OFF"],
    backUp: [join(folder, "mysqldump"), "--set-gtid-purged=OFF"],
    client: join(folder, "mysql"),
  });
}
