// What each HTTP route and gRPC request type needs. One that is not listed here is refused, even to an admin.
import type { Need } from "./access.ts";

const NAMING = "/nacos/(v1|v2|v3/client|v3/admin)/ns";
const CONFIG = "/nacos/(v1|v2|v3/client|v3/admin)/cs";
const NAMESPACES = "/nacos/(v1/console/namespaces|v2/console/namespace|v3/admin/core/namespace)";
const WRITES = "(POST|PUT|PATCH|DELETE)";

/** Matched in order against `METHOD /route`. */
const ROUTES: [Need, string[]][] = [
  [
    "nothing",
    [
      "GET /(healthz|readyz)",
      "GET /muster/v1/session",
      // The console's own files.
      "GET /(assets/:name|nacos|nacos/index.html)?",
      "GET /nacos/(v[12]/console/health|v3/admin/core/state)/(liveness|readiness)",
      // SDKs probe it without credentials. Its counts need an admin.
      `GET ${NAMING}/(operator|ops)/metrics`,
      "(GET|POST) /nacos/(v1/auth|v1/auth/users|v3/auth/user)/login",
    ],
  ],
  [
    "read",
    [
      `GET ${NAMING}/(instance|instance/list|service|service/list|service/subscribers)`,
      `GET ${NAMING}/(catalog/services?|client/service/(publisher|subscriber)/list)`,
      String.raw`\w+ ${NAMING}/(instance/statuses(/\*)?|service/names|catalog/instances)`,
      "GET /nacos/prometheus(/namespaceId/.*)?",
      `GET ${CONFIG}/(configs?|configs?/listener|config/(searchDetail|list|beta|export))`,
      `GET ${CONFIG}/history(/(list|previous|configs|detail))?`,
      "POST /nacos/v1/cs/configs/listener",
      "GET /muster/v1/configs/(releases|listeners)",
      "GET /muster/v1/(services|instances|subscribers|explain)",
    ],
  ],
  [
    "write",
    [
      `${WRITES} ${NAMING}/(instance(/(beat|partial|metadata/batch))?|service|cluster|health(/instance)?)`,
      `${WRITES} ${CONFIG}/(configs?|config/(batch|beta|import|clone))`,
      `${WRITES} /muster/v1/configs/(rollback|releases(/promote)?)`,
      "PUT /muster/v1/instances",
      "(POST|DELETE) /muster/v1/drain",
    ],
  ],
  [
    "login",
    [
      `GET ${NAMESPACES}(/list|/check)?`,
      String.raw`\w+ ${NAMING}/(service/selector/types|health/(checkers|server))`,
      "GET /nacos/(v1/console/server/state|v1/cs/health|v3/admin/core/state)",
      "PUT /nacos/(v1/auth/users|v3/auth/user)",
      // Neither names a service or a config, so a scraper's account needs no role.
      "GET /(metrics|muster/v1/openapi.json)",
    ],
  ],
  [
    "admin",
    [
      String.raw`\w+ ${NAMING}/((operator|ops|raft)/.*|client(/.*)?|\*)`,
      String.raw`\w+ ${CONFIG}/(listener|ops/\*)`,
      `${WRITES} ${NAMESPACES}`,
      String.raw`\w+ /nacos/(v1|v2|v3/admin)/core/(cluster|ops|loader)/.*`,
      String.raw`\w+ /nacos/v[13]/auth/(user|role|permission)s?(/list|/admin)?`,
      "GET /muster/v1/(permissions|cluster)",
    ],
  ],
];

const RULES = ROUTES.map(([need, patterns]) => ({ need, pattern: new RegExp(`^(${patterns.join("|")})$`) }));

/** `route` is the path as it was registered, never a caller's text. */
export function needOfRoute(method: string, route: string): Need | undefined {
  return RULES.find(({ pattern }) => pattern.test(`${method === "HEAD" ? "GET" : method} ${route}`))?.need;
}

export const REQUEST_NEEDS: ReadonlyMap<string, Need> = new Map([
  ["HealthCheckRequest", "nothing"],
  ["InstanceRequest", "write"],
  ["BatchInstanceRequest", "write"],
  ["PersistentInstanceRequest", "write"],
  ["ServiceQueryRequest", "read"],
  ["SubscribeServiceRequest", "read"],
  ["ServiceListRequest", "read"],
  ["NamingFuzzyWatchRequest", "read"],
  ["ConfigPublishRequest", "write"],
  ["ConfigRemoveRequest", "write"],
  ["ConfigQueryRequest", "read"],
  ["ConfigBatchListenRequest", "read"],
  ["ConfigFuzzyWatchRequest", "read"],
]);
