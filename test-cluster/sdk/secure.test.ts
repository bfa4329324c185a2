// Login and TLS, against real nodes.
import { connect } from "@muster/client";
import { expect, test } from "vitest";
import { api } from "../e2e/naming-fixture.ts";
import { createAuthority } from "../harness/certificates.ts";
import { startCluster } from "../harness/cluster.ts";
import { eventually } from "../harness/wait.ts";
import { ADMIN_PASSWORD, createUser, login, passwordOf, withAuth } from "../security/fixture.ts";
import { at, failure, lastHas, open, record } from "./support.ts";

const auth = { username: "app", password: passwordOf("app") };

test("a user's calls, registrations and watches outlive its token, within its permissions", async () => {
  await using cluster = await startCluster({ size: 2, ...withAuth("--token-ttl", "5") });
  const [a, b] = cluster.nodes;
  await createUser(cluster.nodes, "app", [[":DEFAULT_GROUP:*", "rw"]]);
  const [provider, consumer] = [await open(a, { auth }), await open(b, { auth })];
  const updates = record(consumer.watch("orders"));
  await provider.register("orders", at(1));
  await provider.config.publish("app.txt", "one");
  await lastHas(updates, [1]);
  const config = await consumer.config.watch("app.txt");

  const accessToken = await login(a, auth.username, auth.password);
  await eventually(async () => {
    const { status } = await api(a, "GET", "/v1/ns/instance/list", { serviceName: "orders", accessToken });
    expect(status).toBe(403);
  });
  await provider.register("orders", at(2));
  await provider.config.publish("app.txt", "two");
  await lastHas(updates, [1, 2]);
  await eventually(() => expect(config.value).toBe("two"));

  await expect(provider.register("orders", at(3), { group: "other" })).rejects.toMatchObject(
    failure("permission_denied"),
  );
  await expect((await open(a)).query("orders")).rejects.toMatchObject(failure("unauthenticated"));
  const wrong = connect({ servers: a.address, auth: { ...auth, password: "wrong" } });
  await expect(wrong).rejects.toMatchObject(failure("unauthenticated"));
});

test("it logs in and calls over TLS with its own certificate, and checks the node's", async () => {
  const authority = createAuthority();
  await using cluster = await startCluster({
    size: 1,
    tls: authority.issue("node", "IP:127.0.0.1,DNS:registry.test"),
    ...withAuth("--tls-client-certs", "on"),
  });
  const admin = { username: "nacos", password: ADMIN_PASSWORD };
  const tls = authority.issue("app").pems;
  const client = await open(cluster.nodes, { auth: admin, tls: { ...tls, serverName: "registry.test" } });
  await client.register("orders", at(1));
  await lastHas(record(client.watch("orders")), [1]);

  async function expectFailure(options, cause) {
    const refused = await open(cluster.nodes, { ...options, startOffline: true });
    await expect(refused.query("orders", { timeoutMs: 10 })).rejects.toMatchObject(failure("unavailable", cause));
  }
  const [misnamed, withoutOwn] = [{ ...tls, serverName: "another.test" }, { ca: tls.ca }];
  const [{ address }] = cluster.nodes;
  // With credentials the login fails first, and without them gRPC does.
  await expectFailure({ tls: true, auth: admin }, /login.*(self.signed|verify)/);
  await expectFailure({ tls: misnamed, auth: admin }, /login.*does not match/);
  await expectFailure({ tls: withoutOwn, auth: admin }, /login.*certificate required/);
  await expectFailure({ tls: true }, /self.signed|verify/);
  await expectFailure({ tls: misnamed }, /does not match/);
  await expectFailure({ tls: withoutOwn }, address);
  await expectFailure({}, address);
});
