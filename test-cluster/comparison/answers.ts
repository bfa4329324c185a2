import type { GrpcClient } from "../harness/grpc-client.ts";
import { encodeParams } from "../harness/http.ts";
import type { Row } from "./requests.ts";

const CALL_TIMEOUT_MS = 30_000;
const HEADERS_READ_BY_SDKS = ["content-md5", "config-type", "isbeta"];
/** Times and row numbers differ between any two servers, so only their types are compared. */
const VOLATILE = /^(id|lastRefTime|lastModified(Time)?|lastUpdatedTime|created?Time|modifyTime)$/;

export interface Server {
  url: string;
  grpc: GrpcClient;
}

/** Each leaf of an answer as JSON, by its path, such as `body.hosts.0.ip`. */
export type Answer = Map<string, string>;

export async function ask(server: Server, row: Row): Promise<Answer> {
  const [, call, params] = row;
  const answer = call.includes(" ") ? await askHttp(server.url, row) : await server.grpc.request(call, params);
  return new Map(leaves(answer, []));
}

async function askHttp(url: string, [, call, params = {}, headers]: Row) {
  const [method, path] = call.split(" ");
  const encoded = encodeParams(params);
  const inBody = method === "POST" || method === "PUT";
  const response = await fetch(`${url}/nacos${path}${inBody ? "" : `?${encoded}`}`, {
    method,
    headers,
    body: inBody ? encoded : undefined,
    redirect: "manual",
    signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
  });
  return {
    status: response.status,
    headers: Object.fromEntries([...response.headers].filter(([name]) => HEADERS_READ_BY_SDKS.includes(name))),
    body: parse(await response.text()),
  };
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function leaves(value: unknown, path: string[]): [string, string][] {
  if (typeof value !== "object" || value === null) {
    return [[path.join("."), VOLATILE.test(path.at(-1) ?? "") ? `a ${typeof value}` : JSON.stringify(value)]];
  }
  // Hosts come in no set order. Other items have no port, and so keep theirs.
  const ordered = Array.isArray(value) ? value.toSorted((a, b) => (a?.port ?? 0) - (b?.port ?? 0)) : value;
  const entries = Object.entries(ordered);
  if (entries.length === 0) return path.join(".") === "headers" ? [] : [[path.join("."), JSON.stringify(value)]];
  return entries.flatMap(([key, inner]) => leaves(inner, [...path, key]));
}

export interface Difference {
  /** The call and the row's name: `GET /v1/ns/instance (unknown)`. */
  request: string;
  path: string;
  nacos: string | undefined;
  muster: string | undefined;
  /** Both servers refused the request. */
  refused: boolean;
}

const isRefusal = (answer: Answer) => (answer.get("status") ?? answer.get("body.resultCode")) !== "200";

export function differences([name, call]: Row, nacos: Answer, muster: Answer): Difference[] {
  const refused = isRefusal(nacos) && isRefusal(muster);
  return [...new Set([...nacos.keys(), ...muster.keys()])]
    .map((path) => ({ request: `${call} (${name})`, path, nacos: nacos.get(path), muster: muster.get(path), refused }))
    .filter((leaf) => leaf.nacos !== leaf.muster);
}
