import { dirname, join } from "node:path";
import type { NodeInfo } from "../harness/cluster.ts";
import { encodeParams, type Params } from "../harness/http.ts";

/** One SQLite file for all of a cluster's nodes. */
export const withStore = { args: ({ dataDir }: NodeInfo) => ["--db", `sqlite:${join(dirname(dataDir), "muster.db")}`] };

/** Calls a route under `/nacos`. The body is parsed if it is JSON. */
export async function api(node: { url: string }, method: string, path: string, params: Params = {}, headers = {}) {
  const response = await fetch(`${node.url}/nacos${path}?${encodeParams(params)}`, {
    method,
    headers,
    signal: AbortSignal.timeout(15_000),
  });
  const isJson = response.headers.get("content-type")?.includes("json");
  const text = await response.text();
  return { status: response.status, body: isJson ? JSON.parse(text) : text };
}

export const OK = { status: 200, body: "ok" };
export const enveloped = (data: unknown) => ({ status: 200, body: { code: 0, message: "success", data } });
