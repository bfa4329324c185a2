import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { DatabaseError } from "../errors.ts";
import { KEY_BYTES_MAX } from "../limits.ts";
import type { Engine } from "./engine.ts";
import { checkVersion, type Db, halfRestored, SCHEMA_VERSION } from "./schema.ts";

/** MySQL commits each `create` and `alter` by itself, so a migration must be safe to run again from its start. */
type Migration = (db: Db, types: Engine["types"]) => Promise<void>;

async function createTables(db: Db, { name, text, bytes, tableOptions }: Engine["types"]): Promise<void> {
  const [word, key] = [`${name(64)} not null`, `${name(KEY_BYTES_MAX)} not null`];
  const number = "bigint not null";
  const body = `fields ${text} not null, content ${bytes} not null`;
  const tables = {
    muster_changes: `seq ${number} primary key, token ${word}, kind ${word}, name ${key}, bytes ${number}`,
    muster_entries: `kind ${word}, name ${key}, version ${number}, md5 ${word}, bytes ${number}, ${body},
      primary key (kind, name)`,
    muster_history: `seq ${number} primary key, subject ${key}, name ${key}, at_ms ${number}, ${body},
      unique (subject, seq)`,
    muster_store: `store_id ${word} primary key, schema_version ${number}, last_seq ${number}`,
  };
  for (const [table, columns] of Object.entries(tables)) {
    await sql.raw(`create table if not exists ${table} (${columns}) ${tableOptions}`).execute(db);
  }
  if (await db.selectFrom("muster_changes").select("seq").where("seq", ">", 0).limit(1).executeTakeFirst())
    throw halfRestored();
  await db.deleteFrom("muster_changes").execute();
  await db.insertInto("muster_changes").values({ seq: 0, token: randomUUID(), kind: "", name: "", bytes: 0 }).execute();
  await db.insertInto("muster_store").values({ store_id: randomUUID(), schema_version: 1, last_seq: 0 }).execute();
}

const MIGRATIONS: Migration[] = [createTables];

async function readVersion(db: Db, engine: Engine): Promise<number> {
  if ((await sql.raw(engine.findSchema).execute(db)).rows.length === 0) return 0;
  const row = await db.selectFrom("muster_store").select("schema_version").executeTakeFirst();
  checkVersion(row?.schema_version ?? 0);
  return row?.schema_version ?? 0;
}

/** The caller closes `db` afterwards, which frees the lock. */
export async function migrate(db: Db, engine: Engine): Promise<void> {
  if ((await readVersion(db, engine)) === SCHEMA_VERSION) return;
  await db.transaction().execute(async (tx) => {
    if (engine.lockSchema) {
      const { rows } = await sql.raw<{ locked: number | null }>(engine.lockSchema).execute(tx);
      if (!rows[0]?.locked) throw new DatabaseError("Another node is still migrating the database.");
    }
    let version = await readVersion(tx, engine);
    for (const migration of MIGRATIONS.slice(version)) {
      await migration(tx, engine.types);
      await tx.updateTable("muster_store").set({ schema_version: ++version }).execute();
    }
  });
}
