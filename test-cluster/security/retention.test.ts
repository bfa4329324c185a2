// What a node keeps of a request must not keep the whole request alive. Each test sends more than the heap can hold.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { sharedNodes, test } from "../e2e/fixture.ts";
import { api } from "../e2e/naming-fixture.ts";
import { send } from "../harness/http.ts";
import { createUser, login, withAuth } from "./fixture.ts";
import { MIB } from "./raw.ts";

const HEAP_MIB = 128;
const FORM_MIB = 6;
const FORMS = 24;

const { args, env } = withAuth();
const nodes = sharedNodes({ size: 1, args, env: { ...env, NODE_OPTIONS: `--max-old-space-size=${HEAP_MIB}` } });

/** The node remembers the credentials, and refuses the call. */
async function publishLarge(credentials: Record<string, string>): Promise<void> {
  const form = { ...credentials, dataId: "large", group: "G", content: "x".repeat(FORM_MIB * MIB) };
  expect((await send(`${nodes[0].url}/nacos/v1/cs/configs`, {}, form)).status).toBe(403);
}

test("a token does not keep the form that first brought it", async () => {
  for (let at = 0; at < FORMS; at++) await publishLarge({ accessToken: await createUser(nodes, `user-${at}`, []) });
});

test("a failed login does not keep its form", async () => {
  for (let at = 0; at < FORMS; at++) await publishLarge({ username: `a-mistyped-name-${at}`, password: "wrong" });
});

test("a UDP subscription does not keep its poll", async ({ service }) => {
  const socket = createSocket("udp4");
  await once(socket.bind(0, "127.0.0.1"), "listening");
  onTestFinished(() => void socket.close());
  const known = { accessToken: await login(nodes[0]), serviceName: service };
  const long = "x".repeat(MIB / 5);
  const count = 400;
  for (let at = 0; at < count; at++) {
    const params = { ...known, udpPort: socket.address().port, clusters: `a-long-cluster-name-${at}`, app: long };
    const headers = { "user-agent": `Nacos-Java-Client:v1.4.8 ${long}` };
    expect((await api(nodes[0], "GET", "/v1/ns/instance/list", params, headers)).status).toBe(200);
  }
  expect((await api(nodes[0], "GET", "/v1/ns/service/subscribers", known)).body.count).toBeGreaterThan(0);
});
