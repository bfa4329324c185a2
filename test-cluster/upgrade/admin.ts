// The admin's calls to a node that has auth on.
import { accountsAt } from "../harness/accounts.ts";

export const ADMIN = { username: "nacos", password: "the-admin-of-the-tests" };
export const WITH_AUTH = ["--auth", "on", "--admin-password", ADMIN.password];

const CALL_TIMEOUT_MS = 15_000;

export type Fields = Record<string, string | number | boolean | object>;
/** Takes `METHOD /path`, and gives the answer, parsed if it is JSON. Any status but 200 throws. */
export type Call = <Answer = unknown>(route: string, fields?: Fields) => Promise<Answer>;

export const queryOf = (fields: Fields) =>
  new URLSearchParams(
    Object.entries(fields).map(([name, value]): [string, string] => [
      name,
      typeof value === "object" ? JSON.stringify(value) : String(value),
    ]),
  );

export function callerAt(node: { url: string }, token: string): Call {
  return async (route, fields = {}) => {
    const [method, path] = route.split(" ");
    const response = await fetch(`${node.url}${path}?${queryOf(fields)}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
    });
    const text = await response.text();
    if (response.status !== 200) throw new Error(`${route} on ${node.url} answered ${response.status}: ${text}`);
    return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
  };
}

export const logIn = (node: { url: string }): Promise<string> => accountsAt(node).login(ADMIN);
export const adminAt = async (node: { url: string }): Promise<Call> => callerAt(node, await logIn(node));
