export { type Document, type Documents, documents } from "./documents.ts";
export type { Entry } from "./entry.ts";
export { DatabaseError, UnusableStore } from "./errors.ts";
export { ifMissing, replaceFile } from "./files.ts";
export { appendToLog, type Frames, readLog, rewriteLog } from "./framed-log.ts";
export type { HistoryRow } from "./sql/history.ts";
export type { Note, Transaction } from "./sql/transaction.ts";
export { createStore, type Store } from "./store.ts";
export { trace } from "./trace.ts";
