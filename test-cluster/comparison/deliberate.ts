import type { Difference } from "./answers.ts";

type Covers = (difference: Difference) => boolean;

const ERROR_TEXT = /^body(\.(message|data|timestamp|status|error|path))?$/;
const EXTRA_FIELDS = /\.(allIps|isBeta|__meta_(namespace|group|service|healthy))$|^body\.services\./;

/** A leaf whose value is JSON in a string, without its empty members. */
const filledIn = (leaf = '"{}"') =>
  JSON.stringify(Object.entries(JSON.parse(JSON.parse(leaf) ?? "{}")).filter(([, value]) => value !== ""));

/** Nacos refuses this request, and Muster answers "ok". */
const accepted =
  (name: string): Covers =>
  ({ request, path, muster }) => {
    if (request !== name) return false;
    if (path === "status") return muster === "200";
    return path === "body" ? muster === '"ok"' : ERROR_TEXT.test(path) && muster === undefined;
  };

/** The list at `list` is empty in one server's answer, and has one item in that of `fuller`. */
const oneItemMore =
  (name: string, list: string, fuller: "nacos" | "muster"): Covers =>
  (difference) => {
    const { request, path } = difference;
    const inOther = difference[fuller === "nacos" ? "muster" : "nacos"];
    if (request !== name) return false;
    if (path === list) return inOther === "[]" && difference[fuller] === undefined;
    return `${path}.`.startsWith(`${list}.0.`) && inOther === undefined;
  };

const EMPTIED = "GET /v1/ns/service/list (emptied)";

/** By reason. docs/compatibility.md gives each in full. */
export const DELIBERATE: Record<string, Covers> = {
  "Messages are worded differently": ({ refused, path, nacos, muster }) =>
    refused ? ERROR_TEXT.test(path) : path === "body.message" && nacos === '"success"' && muster === undefined,
  "A bad parameter is 400, not 500": ({ path, nacos, muster }) =>
    path === "status" && nacos === "500" && muster === "400",
  "A bad name in v2 is reported in the envelope": ({ request, path }) =>
    request === "POST /v2/console/namespace (bad id)" && path === "body.code",
  "Some answers have more fields": ({ path, nacos }) => nacos === undefined && EXTRA_FIELDS.test(path),
  "An unset text is empty, not null": ({ path, nacos, muster }) =>
    path.endsWith(".extInfo") ? filledIn(nacos) === filledIn(muster) : nacos === "null" && muster === '""',
  "A beta release has a type": ({ request, path }) => request === "GET /v1/cs/configs (beta)" && path.endsWith(".type"),
  "opType is not padded": ({ path, nacos, muster }) => path.endsWith(".opType") && nacos?.replace(/ /g, "") === muster,
  "Every instance has a full id": ({ path, nacos = "null", muster }) =>
    path.endsWith(".instanceId") && (nacos === "null" || nacos.replace("#null#", "#DEFAULT#") === muster),
  "An emptied service leaves the list at once": (difference) => {
    const { request, path, nacos, muster } = difference;
    const isCount = request === EMPTIED && path === "body.count" && nacos === "1" && muster === "0";
    return isCount || oneItemMore(EMPTIED, "body.doms", "nacos")(difference);
  },
  "A cluster with settings is listed without instances": oneItemMore(
    "GET /v1/ns/service (with a cluster)",
    "body.clusters",
    "muster",
  ),
  "Cluster names may hold _": accepted("POST /v1/ns/instance (underscore)"),
  "Metadata may be 32 KiB": accepted("POST /v1/ns/instance (2 KB)"),
  "Health can be set by hand": accepted("PUT /v1/ns/health/instance (up)"),
  "The address is optional in a publisher list": oneItemMore(
    "GET /v2/ns/client/service/publisher/list (no address)",
    "body.data",
    "muster",
  ),
};
