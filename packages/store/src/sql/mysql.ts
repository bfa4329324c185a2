import { MysqlAdapter, MysqlIntrospector, MysqlQueryCompiler } from "kysely";
import { createConnection } from "mysql2/promise";
import { CONNECT_TIMEOUT_MS, IDLE_IN_TRANSACTION_MS, LOCK_TIMEOUT_MS } from "../limits.ts";
import type { Engine } from "./engine.ts";

const LOCK_TIMEOUT_S = LOCK_TIMEOUT_MS / 1000;
/** The server has one limit for all its clients. */
const PREPARED_STATEMENTS_MAX = 32;

// A known mode, because the driver's quoting is wrong under NO_BACKSLASH_ESCAPES, and a lax one cuts values short.
const SET_UP = `set session sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1,
  innodb_lock_wait_timeout = ${LOCK_TIMEOUT_S}, lock_wait_timeout = ${LOCK_TIMEOUT_S}`;

/** Names are binary columns, since every text collation that both servers have ignores case or trailing spaces. */
function decodeNames(row: Record<string, unknown>): unknown {
  for (const [column, value] of Object.entries(row)) {
    if (column !== "content" && Buffer.isBuffer(value)) row[column] = value.toString();
  }
  return row;
}

export function createEngine(uri: string): Engine {
  return {
    dialect: {
      createAdapter: () => new MysqlAdapter(),
      createQueryCompiler: () => new MysqlQueryCompiler(),
      createIntrospector: (db) => new MysqlIntrospector(db),
    },
    async connect(onLost) {
      const connection = await createConnection({
        uri,
        charset: "utf8mb4",
        // Without TLS, MySQL needs this for the first login after each of its restarts. The URL may say otherwise.
        allowPublicKeyRetrieval: !new URL(uri).searchParams.has("allowPublicKeyRetrieval"),
        connectTimeout: CONNECT_TIMEOUT_MS,
        maxPreparedStatements: PREPARED_STATEMENTS_MAX,
      });
      connection.on("error", onLost);
      let isSetUp = false;
      return {
        async query(sql, parameters) {
          if (!isSetUp) await connection.query(SET_UP);
          isSetUp = true;
          const values = [...parameters] as (string | number | Buffer)[];
          // As text, bytes take twice the room, and the largest config would not fit the default packet.
          const [rows] = await (values.some(Buffer.isBuffer)
            ? connection.execute(sql, values)
            : connection.query(sql, values));
          return Array.isArray(rows) ? (rows as Record<string, unknown>[]).map(decodeNames) : [];
        },
        close: () => connection.destroy(),
      };
    },
    // MySQL has no limit on idling in a transaction, only this one on any idling.
    begin: [`set session wait_timeout = ${IDLE_IN_TRANSACTION_MS / 1000}`, "begin"],
    afterTransaction: "set session wait_timeout = default",
    locksRows: true,
    commitsAtSchemaChange: true,
    lockSchema: `select get_lock(left(concat('muster:', database()), 64), ${LOCK_TIMEOUT_S}) as locked`,
    findSchema:
      "select 1 from information_schema.tables where table_schema = database() and table_name = 'muster_store'",
    types: {
      name: (bytesMax) => `varbinary(${bytesMax})`,
      text: "longtext",
      bytes: "longblob",
      tableOptions: "engine = InnoDB row_format = dynamic default charset = utf8mb4",
    },
  };
}
