// What the stored fixtures hold: the calls that write one of every kind of thing, and those that read it all back.
import { accountsAt } from "../../harness/accounts.ts";
import { type Call, callerAt, type Fields, queryOf } from "../admin.ts";

type Step = [route: string, fields?: Fields];
/** By `METHOD /path?query`, in the order in which they were asked. */
export type Answers = Record<string, unknown>;

const [CONFIGS, NS, AUTH] = ["/nacos/v1/cs/configs", "/nacos/v1/ns", "/nacos/v1/auth"];
const USER = { username: "shop", password: "the-password-of-shop" };
const APP = { group: "G", dataId: "app.yaml" };
const DELETED = { group: "G", dataId: "deleted" };
const CIPHER = { group: "G", dataId: "cipher-key", tenant: "test" };
const DETAILS = { type: "yaml", appName: "shop", config_tags: "eu,gold", desc: "Größe" };
const LEDGER_DB = { serviceName: "ledger-db", groupName: "G", namespaceId: "test" };
const PRIMARY = { ...LEDGER_DB, ip: "127.0.0.2", port: 5432, clusterName: "east", ephemeral: false };
const STANDBY = { ...LEDGER_DB, ip: "::1", port: 5433, clusterName: "west", ephemeral: false };
const CARTS = { serviceName: "carts", ip: "127.0.0.3", port: 8080 };
const HTTP_CHECK = { type: "HTTP", path: "/health", headers: "A:1|B:2", expectedResponseCode: 204 };
const cluster = (clusterName: string, useInstancePort4Check: boolean, healthChecker: object) => ({
  ...{ ...LEDGER_DB, clusterName, useInstancePort4Check, healthChecker },
  ...{ checkPort: 81, metadata: { rack: clusterName } },
});

export const WRITES: Step[] = [
  // First, so that no instance below is ever probed.
  [`PUT ${NS}/operator/switches`, { entry: "healthCheckEnabled", value: false }],
  [`PUT ${NS}/operator/switches`, { entry: "pushEnabled", value: false }],

  ["POST /nacos/v1/console/namespaces", { customNamespaceId: "test", namespaceName: "Test", namespaceDesc: "测试" }],
  [`POST ${CONFIGS}`, { ...APP, ...DETAILS, content: "size: 1\n" }],
  [`POST ${CONFIGS}`, { ...APP, ...DETAILS, use: "u", effect: "e", schema: "s", content: "\ufeffsize: '2 😀\\' \r\n" }],
  [`POST ${CONFIGS}`, { ...APP, betaIps: "127.0.0.2,127.0.0.3", content: "size: beta" }],
  [`POST ${CONFIGS}`, { ...APP, tag: "blue", content: "size: blue" }],
  [`POST ${CONFIGS}`, { ...APP, dataId: "APP.yaml", content: "Names differ by their case." }],
  [`POST ${CONFIGS}`, { ...CIPHER, encryptedDataKey: "a2V5", content: "c2VjcmV0" }],
  [`POST ${CONFIGS}`, { ...DELETED, content: "was here" }],
  [`DELETE ${CONFIGS}`, DELETED],

  [`POST ${AUTH}/users`, USER],
  [`POST ${AUTH}/roles`, { username: USER.username, role: "reader" }],
  [`POST ${AUTH}/permissions`, { role: "reader", resource: ":G:config/app*", action: "r" }],
  [`POST ${AUTH}/permissions`, { role: "reader", resource: "test:*:naming/*", action: "rw" }],

  [`POST ${NS}/service`, { ...LEDGER_DB, protectThreshold: 0.25, metadata: { team: "账本" }, keepWhenEmpty: true }],
  [`POST ${NS}/instance`, { ...PRIMARY, weight: 2.5, metadata: { role: "primary" } }],
  [`POST ${NS}/instance`, { ...STANDBY, enabled: false }],
  [`PUT ${NS}/cluster`, cluster("east", false, HTTP_CHECK)],
  [`PUT ${NS}/cluster`, cluster("west", true, { type: "NONE" })],
  [`PUT ${NS}/health/instance`, { ...STANDBY, healthy: false }],
  [`POST ${NS}/instance`, CARTS],
  [`PATCH ${NS}/instance`, { ...CARTS, enabled: false, weight: 7, metadata: { by: "operator" } }],
];

const READS: Step[] = [
  [`GET ${NS}/operator/switches`],
  ["GET /nacos/v1/console/namespaces"],
  [`GET ${CONFIGS}`, APP],
  [`GET ${CONFIGS}`, { ...APP, tag: "blue" }],
  [`GET ${CONFIGS}`, { ...APP, show: "all" }],
  [`GET ${CONFIGS}`, { ...CIPHER, show: "all" }],
  [`GET ${CONFIGS}`, { search: "blur", group: "", dataId: "", pageNo: 1, pageSize: 9 }],
  ["GET /muster/v1/configs/releases", APP],
  [`GET ${AUTH}/users`],
  [`GET ${AUTH}/roles`],
  [`GET ${AUTH}/permissions`],
  [`GET ${NS}/catalog/service`, LEDGER_DB],
  ["GET /muster/v1/instances", { service: "ledger-db", group: "G", namespace: "test" }],
  // An override shows once its instance is back.
  [`POST ${NS}/instance`, CARTS],
  [`GET ${NS}/catalog/instances`, { serviceName: "carts", clusterName: "DEFAULT", pageNo: 1, pageSize: 9 }],
];

export const isOfHistory = (question: string) => question.includes("/history");

/** Puts the questions of earlier answers to a node. A refusal's text stands in for its answer. */
export async function askAgain(call: Call, questions: string[]): Promise<Answers> {
  const answers: Answers = {};
  for (const question of questions) {
    const [route = "", query] = question.split("?");
    answers[question] = await call(route, Object.fromEntries(new URLSearchParams(query))).catch(String);
  }
  return answers;
}

export async function answersTo(call: Call, steps: Step[]): Promise<Answers> {
  const answers: Answers = {};
  for (const [route, fields = {}] of steps) answers[`${route}?${queryOf(fields)}`] = await call(route, fields);
  return answers;
}

export async function readContents(call: Call): Promise<Answers> {
  const steps = [...READS];
  for (const key of [APP, DELETED]) {
    const list = "GET /nacos/v2/cs/history/list";
    const { data } = await call<{ data: { pageItems: { id: string }[] } }>(list, key);
    steps.push([list, key], ...data.pageItems.map(({ id }): Step => ["GET /nacos/v2/cs/history", { ...key, nid: id }]));
  }
  return answersTo(call, steps);
}

/** Logs in with the stored password, and reads one config that the stored role allows and one that it does not. */
export async function readAsUser(node: { url: string }): Promise<unknown[]> {
  const call = callerAt(node, await accountsAt(node).login(USER));
  return Promise.all([{ ...APP, tag: "blue" }, CIPHER].map((key) => call(`GET ${CONFIGS}`, key).catch(String)));
}
