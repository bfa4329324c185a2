// Judges a migration by what the database says of its tables before and after.
import type { TestDatabase } from "../../databases/backend.ts";
import type { DatabaseKind } from "./databases.ts";

/** A column, or a rule that can refuse or change a write: a key, a check or a trigger. */
interface Part {
  table: string;
  name: string;
  definition: string;
  /** A writer that does not know of it is none the worse. */
  isOptional: boolean;
}

const columnsIn = (schema: string, type: string) => `select table_name as t, column_name as n,
  concat(${type}, ' ', coalesce(collation_name, ''), ' nullable: ', is_nullable) as d,
  case when is_nullable = 'YES' or column_default is not null then 1 else 0 end as o
  from information_schema.columns where table_schema = ${schema}`;

const VERSION = "select 'muster_store' as t, 'version' as n, schema_version as d, 0 as o from muster_store";

const QUERIES: Record<DatabaseKind["name"], string[]> = {
  sqlite: [
    `select m.name as t, c.name as n, c.type || ' not null: ' || c."notnull" || ' key: ' || c.pk as d,
      not c."notnull" or c.dflt_value is not null as o
      from sqlite_master m, pragma_table_info(m.name) c where m.type = 'table'`,
    `select m.name as t, i.name as n, 'unique' as d, 0 as o
      from sqlite_master m, pragma_index_list(m.name) i where m.type = 'table' and i."unique"`,
    "select tbl_name as t, name as n, 'trigger' as d, 0 as o from sqlite_master where type = 'trigger'",
  ],
  postgres: [
    columnsIn("'public'", "data_type"),
    "select tablename as t, indexname as n, indexdef as d, 0 as o from pg_indexes where indexdef like 'CREATE UNIQUE%'",
    "select conrelid::regclass::text as t, conname as n, pg_get_constraintdef(oid) as d, 0 as o from pg_constraint",
    "select tgrelid::regclass::text as t, tgname as n, 'trigger' as d, 0 as o from pg_trigger",
  ],
  mariadb: [
    columnsIn("database()", "column_type"),
    `select table_name as t, constraint_name as n, constraint_type as d, 0 as o
      from information_schema.table_constraints where table_schema = database()`,
    `select event_object_table as t, trigger_name as n, 'trigger' as d, 0 as o
      from information_schema.triggers where trigger_schema = database()`,
  ],
};

export async function schemaOf(db: TestDatabase, { name }: DatabaseKind): Promise<Part[]> {
  const parts: Part[] = [];
  for (const query of [...QUERIES[name], VERSION]) {
    for (const { t, n, d, o } of await db.run(query))
      parts.push({ table: String(t), name: String(n), definition: String(d), isOptional: Number(o) === 1 });
  }
  return parts;
}

/** What a node that knows only `before` could trip over. It is empty if the migration has only added. */
export function breachesBetween(before: Part[], after: Part[]): string[] {
  const textOf = ({ table, name, definition }: Part) => `${table}.${name} (${definition})`;
  const [was, is] = [new Set(before.map(textOf)), new Set(after.map(textOf))];
  const oldTables = new Set(before.map(({ table }) => table));
  const imposed = after.filter((part) => oldTables.has(part.table) && !part.isOptional && !was.has(textOf(part)));
  return [
    ...[...was].filter((text) => !is.has(text)).map((text) => `removed or changed: ${text}`),
    ...imposed.map((part) => `imposed on older writers: ${textOf(part)}`),
  ];
}
