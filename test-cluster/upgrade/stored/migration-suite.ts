// No release has a second migration yet, so these tests bring their own, and have the store run them.
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { createDatabase as connectTo } from "../../../packages/store/src/sql/database.ts";
import { ADDITIONS, type Addition } from "../../../packages/store/src/sql/migrations.ts";
import { parseDatabaseUrl } from "../../../packages/store/src/sql/url.ts";
import type { TestDatabase } from "../../databases/backend.ts";
import { publish, read } from "../../databases/config-http.ts";
import { startCluster } from "../../harness/cluster.ts";
import { eventually } from "../../harness/wait.ts";
import { CURRENT, RELEASE, RELEASE_NAME } from "../builds.ts";
import type { DatabaseKind } from "./databases.ts";
import { breachesBetween, schemaOf } from "./schema.ts";

const WRITES_MAX = 5_000;

const statement =
  (text: string): Addition =>
  (db) =>
    sql.raw(text).execute(db);

const EXTRA: Addition[] = [
  statement("create table if not exists muster_extra (id bigint not null primary key)"),
  statement("alter table muster_entries add column extra bigint not null default 7"),
  statement("alter table muster_history add column extra bigint"),
  statement("create index muster_history_extra on muster_history (extra)"),
];

const NOT_ONLY_ADDING = [
  ["drops a column", "alter table muster_history drop column at_ms", /^removed.*muster_history.at_ms/],
  ["renames a table", "alter table muster_history rename to muster_past", /^removed.*muster_history/],
  ["adds a column without a default", "alter table muster_history add column extra bigint not null", /^imposed.*extra/],
  ["adds a unique index", "create unique index one_each on muster_entries (version)", /^imposed.*one_each/],
  ["raises schema_version", "update muster_store set schema_version = 2", /^removed.*muster_store.version/],
] as const;

const clock = {
  nowMs: () => performance.now(),
  after(delayMs: number, callback: () => void) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
};

async function migrateWith({ url }: TestDatabase, extra: Addition[]): Promise<void> {
  const database = await connectTo(parseDatabaseUrl(url), clock, [...ADDITIONS, ...extra]);
  await database.prepare().finally(database.close);
}

export function migrationSuite(kind: DatabaseKind, createDatabase: () => Promise<TestDatabase>): void {
  describe("a migration", () => {
    test(`that only adds leaves a node of ${RELEASE_NAME} writing and serving`, async () => {
      const db = await createDatabase();
      await using cluster = await startCluster({ size: 0, args: ["--db", db.url], members: [] });
      const old = await cluster.addNode(RELEASE);
      await old.start();
      const before = await schemaOf(db, kind);

      let isMigrated = false;
      async function writeMeanwhile(): Promise<void> {
        for (let count = 0; count < WRITES_MAX && !isMigrated; count++) await publish(old, "busy", String(count));
      }
      // Two at once, as when two new nodes start. An `alter` that ran twice would fail.
      const migrations = Promise.all([migrateWith(db, EXTRA), migrateWith(db, EXTRA)]);
      await Promise.all([writeMeanwhile(), writeMeanwhile(), migrations.finally(() => (isMigrated = true))]);
      expect(breachesBetween(before, await schemaOf(db, kind))).toEqual([]);

      await publish(old, "from-old", "1");
      const rows = await db.run("select extra from muster_entries where name = 'public/G/from-old'");
      expect(rows.map(({ extra }) => Number(extra))).toEqual([7]);
      // This build does not know the extra additions either, as when an operator goes back to it.
      const current = await cluster.addNode(CURRENT);
      await current.start();
      await publish(current, "from-new", "2");
      await eventually(async () => expect(await read(old, "from-new")).toBe("2"));
      await old.restart("SIGTERM");
      await publish(old, "from-old", "3");
      await eventually(async () => expect(await read(current, "from-old")).toBe("3"));
    });

    // On SQLite, a transaction locks the whole file.
    if (kind.name !== "sqlite") {
      test("keeps the writers waiting through all of its statements", async () => {
        const db = await createDatabase();
        const lockAsAWriter = () => db.run("select last_seq from muster_store for update nowait");
        await migrateWith(db, EXTRA.slice(0, 1));
        await migrateWith(db, [...EXTRA, () => expect(lockAsAWriter()).rejects.toThrow(/lock/i)]);
        expect(await lockAsAWriter()).toHaveLength(1);
      });
    }

    test("is made again after a backup from before it is restored", async () => {
      const db = await createDatabase();
      await migrateWith(db, []);
      const restore = await db.backUp();
      await migrateWith(db, EXTRA);
      await restore();
      await migrateWith(db, EXTRA);
      expect(await db.run("select extra from muster_entries")).toEqual([]);
    });

    test.for(NOT_ONLY_ADDING)("that %s is caught", async ([, text, breach]) => {
      const db = await createDatabase();
      await migrateWith(db, []);
      const before = await schemaOf(db, kind);
      await db.run(text);
      expect(breachesBetween(before, await schemaOf(db, kind))).toContainEqual(expect.stringMatching(breach));
    });
  });
}
