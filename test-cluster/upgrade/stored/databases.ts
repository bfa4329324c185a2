// The three databases, and how each is saved as SQL text and loaded from it.
import { readFile, writeFile } from "node:fs/promises";
import Sqlite from "better-sqlite3";
import { type Backend, startSqlite } from "../../databases/backend.ts";
import { startMariaDb, startPostgres } from "../../databases/servers.ts";
import { run } from "../builds.ts";

export interface DatabaseKind {
  name: "sqlite" | "postgres" | "mariadb";
  start(): Promise<Backend>;
  save(url: string, file: string): Promise<unknown>;
  load(url: string, file: string): Promise<unknown>;
}

const openSqlite = (url: string) => new Sqlite(url.slice("sqlite:".length));

const sqlite: DatabaseKind = {
  name: "sqlite",
  start: startSqlite,
  save(url, file) {
    const db = openSqlite(url);
    const texts = (query: string) => db.prepare<[], string>(query).pluck().all();
    const statements = [
      `pragma journal_mode = ${texts("pragma journal_mode")}`,
      ...texts("select sql from sqlite_master where sql is not null"),
      ...texts("select name from sqlite_master where type = 'table'").flatMap((table) => {
        const values = texts(`select 'quote(' || name || ')' from pragma_table_info('${table}')`).join(" || ', ' || ");
        return texts(`select 'insert into ${table} values (' || ${values} || ')' from ${table}`);
      }),
    ];
    db.close();
    return writeFile(file, `${statements.join(";\n")};\n`);
  },
  load: async (url, file) =>
    openSqlite(url)
      .exec(await readFile(file, "utf8"))
      .close(),
};

const postgres: DatabaseKind = {
  name: "postgres",
  start: startPostgres,
  async save(url, file) {
    const text = await run("/", "pg_dump", "--no-owner", "--inserts", url);
    // Older versions of psql lack the commands with a backslash.
    await writeFile(file, text.replace(/^(--.*|\\(un)?restrict .*)?\n/gm, ""));
  },
  load: (url, file) => run("/", "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", `--file=${file}`, url),
};

function mariaDbLogin(url: string): string[] {
  const { hostname, port, username, password, pathname } = new URL(url);
  const account = [`--user=${username}`, `--password=${decodeURIComponent(password)}`];
  return ["--no-defaults", "--protocol=tcp", `--host=${hostname}`, `--port=${port}`, ...account, pathname.slice(1)];
}

const mariadb: DatabaseKind = {
  name: "mariadb",
  start: startMariaDb,
  save: (url, file) =>
    run("/", "mariadb-dump", ...mariaDbLogin(url), "--skip-comments", "--skip-add-locks", `--result-file=${file}`),
  load: (url, file) => run("/", "sh", "-c", 'exec "$@" < "$0"', file, "mariadb", ...mariaDbLogin(url)),
};

export const DATABASES = { sqlite, postgres, mariadb };
