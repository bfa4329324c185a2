import { expect } from "vitest";
import { api, withStore } from "../e2e/naming-fixture.ts";
import type { NodeInfo } from "../harness/cluster.ts";
import type { Params } from "../harness/http.ts";
import { present } from "../harness/present.ts";
import { eventually } from "../harness/wait.ts";

export const ADMIN_PASSWORD = "first admin's pass&word";

/** Auth on, over one shared SQLite file. */
export const withAuth = (...args: string[]) => ({
  args: (node: NodeInfo) => [...withStore.args(node), "--auth", "on", ...args],
  env: { MUSTER_ADMIN_PASSWORD: ADMIN_PASSWORD },
});

export async function login(node: { url: string }, username = "nacos", password = ADMIN_PASSWORD): Promise<string> {
  const response = await fetch(`${node.url}/nacos/v1/auth/login`, {
    method: "POST",
    body: new URLSearchParams({ username, password }),
  });
  if (!response.ok) throw new Error(`Login as ${username} answered ${response.status}: ${await response.text()}`);
  return JSON.parse(await response.text()).accessToken;
}

export const passwordOf = (username: string) => `${username}-Secr3t`;

/** Creates a user with a role of the same name, and returns its token once every node lets it log in. */
export async function createUser(
  nodes: { url: string }[],
  username: string,
  permissions: [resource: string, action: string][],
): Promise<string> {
  const first = present(nodes[0]);
  const accessToken = await login(first);
  const post = async (path: string, params: Params) =>
    expect((await api(first, "POST", `/v1/auth/${path}`, { accessToken, ...params })).status).toBe(200);
  for (const [resource, action] of permissions) await post("permissions", { role: username, resource, action });
  await post("users", { username, password: passwordOf(username) });
  await post("roles", { role: username, username });
  for (const node of nodes) {
    await eventually(async () =>
      expect((await api(node, "GET", "/v1/auth/roles", { accessToken, username })).body.totalCount).toBe(1),
    );
  }
  return login(first, username, passwordOf(username));
}
