// Runs SQLite off the main thread. It is JavaScript because Node 20 starts a worker from nothing else.
/** @import { WorkerReply, WorkerRequest, WorkerSettings } from "./sqlite.ts" */
import { closeSync, openSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import Database from "better-sqlite3";

const LOCK_RETRY_MS = 2;
const CACHE_KIB = 1024;
const WAL_BYTES_KEPT = 16 * 1024 * 1024;

/** @type {WorkerSettings} */
const { path, lockTimeoutMs, idleInTransactionMs } = workerData;
/** @typedef {{ db?: Database.Database, inode?: number, idle?: NodeJS.Timeout, ended?: string }} Session */
/** @type {Map<number, Session>} */
const sessions = new Map();
let hasOpened = false;

/** @param {Session} session */
function open(session) {
  // Once the file has been there, a new and empty one would only hide that it is gone.
  if (!hasOpened) createPrivately();
  session.inode = statSync(path).ino;
  // SQLite's own waiting would block this thread, and with it the other sessions' reads.
  const db = new Database(path, { fileMustExist: true, timeout: 0 });
  try {
    db.exec(`pragma journal_mode = wal; pragma synchronous = full; pragma temp_store = memory;
      pragma cache_size = -${CACHE_KIB}; pragma journal_size_limit = ${WAL_BYTES_KEPT}`);
  } catch (error) {
    db.close();
    throw error;
  }
  hasOpened = true;
  return db;
}

function createPrivately() {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EEXIST") throw error;
  }
}

/** @param {Session} session @param {string} reason */
function end(session, reason) {
  clearTimeout(session.idle);
  session.ended = reason;
  session.db?.close();
}

/** @param {Session} session @param {NonNullable<WorkerRequest["statement"]>} statement */
function run(session, { sql, parameters }) {
  if (session.ended) throw new Error(session.ended);
  session.db ??= open(session);
  // SQLite would go on writing to a deleted file, and those writes would be lost.
  if (statSync(path).ino !== session.inode) throw new Error("the file was replaced");
  clearTimeout(session.idle);
  const prepared = session.db.prepare(sql);
  const rows = prepared.reader ? prepared.all(parameters) : [];
  if (!prepared.reader) prepared.run(parameters);
  if (session.db.inTransaction) session.idle = setTimeout(end, idleInTransactionMs, session, "the write took too long");
  return rows;
}

/** @param {number} id @param {Session} session @param {Parameters<typeof run>[1]} statement @returns {Promise<WorkerReply>} */
async function answer(id, session, statement) {
  const deadlineMs = performance.now() + lockTimeoutMs;
  for (;;) {
    try {
      return { id, rows: run(session, statement) };
    } catch (error) {
      const { message, code } = /** @type {NodeJS.ErrnoException} */ (error);
      if (!code?.startsWith("SQLITE_BUSY") || performance.now() > deadlineMs) return { id, message, code };
    }
    await sleep(LOCK_RETRY_MS);
  }
}

parentPort?.on("message", async (/** @type {WorkerRequest | null} */ request) => {
  if (!request) return parentPort?.close();
  const session = sessions.get(request.session) ?? {};
  if (request.statement) {
    sessions.set(request.session, session);
    parentPort?.postMessage(await answer(request.id, session, request.statement));
  } else {
    sessions.delete(request.session);
    end(session, "the session was closed");
  }
});
