// Logins and refusals that a node does not produce on demand, played by stand-ins. secure.test.ts has the real ones.
import { inspect } from "node:util";
import { connect } from "@muster/client";
import { expect, test } from "vitest";
import { eventually } from "../harness/wait.ts";
import { refusal, startStandIn } from "./stand-in.ts";
import { at, listed, open, sharedNodes } from "./support.ts";

const nodes = sharedNodes(1);
const auth = { username: "app", password: "p&ss=w+rd é" };

/** Checks each naming and config request, as Nacos does. `tokens` holds the valid ones. */
async function startGuard({ ttlSeconds = 18_000, route = "/nacos/v1/auth/users/login" } = {}) {
  const tokens = new Set();
  const guard = await startStandIn(nodes[0], {
    onLogin(path, { username, password }) {
      if (path !== route) return [404, ""];
      if (username !== auth.username) return [500, `caused: User ${username} not found;`];
      if (password !== auth.password) return [403, `wrong password ${password}`];
      const accessToken = `secret-token-${++guard.logins}`;
      tokens.add(accessToken);
      return [200, { accessToken, tokenTtl: ttlSeconds }];
    },
    onRequest({ type, headers, body }, forward) {
      const isAllowed = tokens.has(headers.accessToken) && body.serviceName !== "private";
      if (isAllowed || /^(Server|Health)Check/.test(type)) return forward();
      guard.refusals++;
      return refusal(type.replace("Request", "Response"), 403, `authorization failed for ${headers.accessToken}!`);
    },
  });
  return Object.assign(guard, { tokens, logins: 0, refusals: 0 });
}

test.each(["/nacos/v1/auth/users/login", "/nacos/v3/auth/user/login"])(
  "it logs in once at %s, and again when its token is revoked",
  async (route) => {
    const guard = await startGuard({ route });
    const client = await open(guard, { auth });
    await client.register("orders", at(1));
    await client.config.get("app.json");
    expect(guard).toMatchObject({ logins: 1, refusals: 0 });
    guard.tokens.clear();
    await Promise.all(["a", "b", "c"].map((service) => client.query(service)));
    expect(guard.logins).toBe(2);
  },
);

test("it renews its token before the token ends", async () => {
  const guard = await startGuard({ ttlSeconds: 0.5 });
  const client = await open(guard, { auth });
  await eventually(async () => {
    await client.query("orders");
    expect(guard.received.at(-1).headers.accessToken).toBe("secret-token-3");
  });
  expect(guard.refusals).toBe(0);
});

test("each refusal has its code, and none shows a secret", async () => {
  const guard = await startGuard();
  const [client, anonymous] = [await open(guard, { auth }), await open(guard)];
  const attempts = [
    connect({ servers: guard.address, auth: { ...auth, password: `${auth.password}!` }, startOffline: true }),
    connect({ servers: guard.address, auth: { ...auth, username: "nobody" } }),
    connect({ servers: `http://app:${auth.password}@${guard.name}` }),
    anonymous.query("orders"),
    client.register("private", at(1)),
    client.watch("private").current(),
    client.watch("private")[Symbol.asyncIterator]().next(),
  ];
  const errors = (await Promise.allSettled(attempts)).map(({ reason }) => reason);
  expect(errors.map(({ code }) => code)).toEqual([
    ...["unauthenticated", "unauthenticated", "invalid_argument", "unauthenticated"],
    ...["permission_denied", "permission_denied", "permission_denied"],
  ]);
  expect(inspect([errors, client], { depth: 10, showHidden: true })).not.toMatch(/secret-token|w\+rd/);
});

test("credentials do no harm where there are no accounts", async () => {
  const client = await open(await startStandIn(nodes[0]), { auth });
  await client.register("open", at(1));
  await listed(nodes[0], "open", [1]);
});
