export { connect } from "./client.ts";
export type * from "./client-types.ts";
export type * from "./config-types.ts";
export { type ErrorCode, MusterError } from "./errors.ts";
export type * from "./types.ts";
