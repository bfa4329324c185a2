import type { Difference } from "./answers.ts";

type Covers = (difference: Difference) => boolean;

/** Every difference in the answers to these requests. */
const all =
  (...requests: string[]): Covers =>
  ({ request }) =>
    requests.includes(request);

const ERROR_TEXT = /^body(\.(message|data|timestamp|status|error|path))?$/;
const EXTRA_FIELDS = /\.(allIps|isBeta|__meta_(namespace|group|service|healthy))$|^body\.services\./;

/** A leaf whose value is JSON in a string, without its empty members. */
const filledIn = (leaf = '"{}"') =>
  JSON.stringify(Object.entries(JSON.parse(JSON.parse(leaf) ?? "{}")).filter(([, value]) => value !== ""));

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
  "An emptied service leaves the list at once": all("GET /v1/ns/service/list (emptied)"),
  "A cluster with settings is listed without instances": all("GET /v1/ns/service (with a cluster)"),
  "Cluster names may hold _": all("POST /v1/ns/instance (underscore)"),
  "Metadata may be 32 KiB": all("POST /v1/ns/instance (2 KB)"),
  "Health can be set by hand": all("PUT /v1/ns/health/instance (up)"),
  "The address is optional in a publisher list": all("GET /v2/ns/client/service/publisher/list (no address)"),
};
