// Nacos's routes for login, users, roles and permissions, in v1 and v3.
import { ApiError } from "@muster/core";
import type { FastifyInstance, FastifyRequest, HTTPMethods } from "fastify";
import type { Logger } from "pino";
import { z } from "zod";
import type { Auth } from "../../access/auth.ts";
import { BCRYPT_HASH, hashPassword, PASSWORD_BYTES_MAX } from "../../access/passwords.ts";
import { wildcard } from "../../lib/wildcard.ts";
import { envelopedRoutes } from "../../nacos/envelope.ts";
import { pageJson, pageOf, readPaging } from "../../nacos/paging.ts";
import { parse } from "../../nacos/params.ts";
import { rest } from "../../nacos/v1-forms.ts";
import { type Params, rawParams } from "../../ports/http/call.ts";
import { credentialsOf } from "../../ports/http/guard.ts";

const required = z.string("is required").min(1, { error: "is required", abort: true });
const name = required
  .trim()
  .regex(/^[\p{L}\p{N}_.@+-]{1,64}$/u, "may hold up to 64 letters, digits, '_', '.', '@', '+' and '-'");
const password = required.refine(
  (text) => Buffer.byteLength(text) <= PASSWORD_BYTES_MAX,
  `may take at most ${PASSWORD_BYTES_MAX} bytes, all that bcrypt reads`,
);

const Username = z.object({ username: name });
const Password = z.object({ password });
const NewPassword = z.object({ newPassword: password });
const Hash = z.object({
  passwordHash: z.string().regex(BCRYPT_HASH, "must be a bcrypt hash with a cost from 4 to 14"),
});
const Membership = z.object({ role: name, username: name });
const Permission = z.object({
  role: name,
  resource: required.trim().max(1024, "must be at most 1024 characters long"),
  action: z.enum(["r", "w", "rw"], "must be r, w or rw"),
});

/** `username` and `role` filter the rows: exactly, or with `search=blur` as any part, with `*` as a wildcard. */
function page(rows: Record<string, string>[], params: Params) {
  const filters = ["username", "role"].flatMap((field) => {
    const text = params[field]?.trim();
    const matches = params.search === "blur" ? wildcard(`*${text}*`) : (value: string) => value === text;
    return text ? (row: Record<string, string>) => row[field] === undefined || matches(row[field]) : [];
  });
  const order = (row: object) => Object.values(row).join(" ");
  const found = rows
    .filter((row) => filters.every((passes) => passes(row)))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1));
  const paging = readPaging(params, 100);
  return pageJson({ total: found.length, items: pageOf(found, paging) }, paging, (row) => row);
}

export function addAccountRoutes(app: FastifyInstance, auth: Auth, log: Logger): void {
  const { accounts } = auth;
  const v3 = envelopedRoutes(app, "/nacos/v3/auth", log);

  for (const path of ["/v1/auth/login", "/v1/auth/users/login", "/v3/auth/user/login"]) {
    app.route({
      method: ["GET", "POST"],
      url: `/nacos${path}`,
      async handler(request, reply) {
        const session = await auth.login(credentialsOf(request));
        reply.header("authorization", `Bearer ${session.accessToken}`).header("cache-control", "no-store");
        return session;
      },
    });
  }

  function list(noun: string, rows: () => Record<string, string>[]): void {
    app.get(`/nacos/v1/auth/${noun}s`, async (request) => page(rows(), rawParams(request)));
    v3.route("GET", `/${noun}/list`, (request) => page(rows(), rawParams(request)));
  }

  function change(
    method: HTTPMethods,
    noun: string,
    verb: string,
    work: (params: Params, request: FastifyRequest) => Promise<unknown>,
  ): void {
    async function handle(request: FastifyRequest): Promise<string> {
      const params = rawParams(request);
      await work(params, request);
      for (const field of ["username", "role", "resource", "action"]) {
        if (params[field]) request.access.note(`${field} ${params[field].slice(0, 1024)}`);
      }
      return `${verb} ${noun} ok!`;
    }
    app.route({ method, url: `/nacos/v1/auth/${noun}s`, handler: async (request) => rest(await handle(request)) });
    v3.route(method, `/${noun}`, handle);
  }

  list("user", accounts.listUsers);
  change("POST", "user", "create", async (params) => {
    const { username } = parse(Username, params);
    const hash = params.passwordHash
      ? parse(Hash, params).passwordHash
      : await hashPassword(parse(Password, params).password);
    await accounts.createUser(username, hash);
  });
  change("PUT", "user", "update", async (params, { access }) => {
    const { username } = parse(Username, params);
    if (username !== access.caller.name) access.requireAdmin();
    await accounts.setPassword(username, await hashPassword(parse(NewPassword, params).newPassword));
  });
  change("DELETE", "user", "delete", (params) => accounts.deleteUser(parse(Username, params).username));
  for (const path of ["/v1/auth/users/admin", "/v3/auth/user/admin"]) {
    app.post(`/nacos${path}`, () => {
      throw new ApiError(
        "conflict",
        "The first admin is made at the first start with auth on. See MUSTER_ADMIN_PASSWORD.",
      );
    });
  }

  list("role", accounts.listRoles);
  change("POST", "role", "add", (params) => {
    const { role, username } = parse(Membership, params);
    return accounts.addRole(username, role);
  });
  change("DELETE", "role", "delete", (params) => {
    const { role, username } = parse(Membership.partial({ username: true }), {
      ...params,
      username: params.username || undefined,
    });
    return accounts.removeRole(username, role);
  });

  list("permission", accounts.listPermissions);
  for (const [method, verb, apply] of [
    ["POST", "add", accounts.addPermission],
    ["DELETE", "delete", accounts.removePermission],
  ] as const) {
    change(method, "permission", verb, (params) => {
      const { role, ...permission } = parse(Permission, params);
      return apply(role, permission);
    });
  }
}
