import { mkdir, rename, truncate } from "node:fs/promises";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { createTempFolder } from "../harness/processes.ts";

/** An empty database of its own. */
export interface TestDatabase {
  url: string;
  /** Runs SQL beside Muster, on one connection, and gives the rows. */
  run(sql: string): Promise<Record<string, unknown>[]>;
  /** Takes it away from Muster, and gives it back. */
  cut(): Promise<void>;
  mend(): Promise<void>;
  /** Makes a backup as docs/databases.md says, and gives a function that restores it. */
  backUp(): Promise<() => Promise<void>>;
}

export interface Backend {
  createDatabase(): Promise<TestDatabase>;
  /** Also closes what its databases hold open. */
  stop(): Promise<void>;
}

export async function startSqlite(): Promise<Backend> {
  const root = createTempFolder();
  const connections: Sqlite.Database[] = [];
  let count = 0;

  async function createDatabase(): Promise<TestDatabase> {
    const folder = join(root.path, String(count++));
    const path = join(folder, "muster.db");
    await mkdir(folder);
    let own: Sqlite.Database | undefined;
    function open(file: string): Sqlite.Database {
      const connection = new Sqlite(file);
      connections.push(connection);
      return connection;
    }
    return {
      url: `sqlite:${path}`,
      async run(sql) {
        own ??= open(path);
        const statement = own.prepare<[], Record<string, unknown>>(sql);
        if (statement.reader) return statement.all();
        statement.run();
        return [];
      },
      // As on a failing disk, what is at the path is a database that cannot be read.
      async cut() {
        await rename(folder, `${folder}.away`);
        await mkdir(folder);
        new Sqlite(path).exec("create table lost (x)").close();
        await truncate(path, 200);
      },
      async mend() {
        await rename(folder, `${folder}.damaged`);
        await rename(`${folder}.away`, folder);
      },
      async backUp() {
        await open(path).backup(`${folder}.backup`);
        return async () => void (await open(`${folder}.backup`).backup(path));
      },
    };
  }

  async function stop(): Promise<void> {
    for (const connection of connections) connection.close();
    await root.remove();
  }
  return { createDatabase, stop };
}
