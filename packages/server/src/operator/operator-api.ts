import { ApiError, hostAndPort } from "@muster/core";
import type { Store } from "@muster/store";
import type { FastifyInstance } from "fastify";
import type { Auth } from "../access/auth.ts";
import type { Listeners } from "../config/listeners.ts";
import { credentialsOf } from "../http/guard.ts";
import { serveRoute } from "../http/operator-route.ts";
import { whoCalls } from "../http/params.ts";
import type { Naming } from "../naming/naming.ts";
import type { ServerOptions } from "../options.ts";
import type { PeerClient } from "../peers/peer-client.ts";
import { createCatalog } from "./catalog.ts";
import { createClusterViews } from "./cluster-view.ts";
import { instanceViews } from "./instance-views.ts";
import { startSampler } from "./sampler.ts";

interface Parts {
  http: FastifyInstance;
  naming: Naming;
  store: Store;
  peers: PeerClient;
  auth: Auth;
  options: ServerOptions;
  isServing: () => boolean;
  configStats: Listeners["stats"];
}

const ALWAYS = { whileNotServing: true } as const;

/** Adds the routes for the cluster, services, instances and metrics to `http`, and gives what the peer port must serve. */
export function addOperatorApi(parts: Parts) {
  const { http, naming, auth } = parts;
  const { node } = naming;
  const sampler = startSampler(node);
  const cluster = createClusterViews({ ...parts, sampler });
  const catalog = createCatalog(node);

  serveRoute(
    http,
    "session",
    async (_params, request) => {
      // Only a token counts here, so that this open route is no way to try passwords.
      const credentials = () => ({ ...credentialsOf(request), username: undefined, password: undefined });
      const access = await auth
        .admit("login", credentials, () => {})
        .catch((error) => {
          if (!(error instanceof ApiError) || error.code !== "forbidden") throw error;
        });
      const { name, isAdmin = false } = access?.caller ?? {};
      return { authEnabled: auth.enabled, user: name || undefined, admin: isAdmin };
    },
    ALWAYS,
  );
  serveRoute(http, "cluster", cluster.view, ALWAYS);
  serveRoute(http, "services", (params, { access }) => catalog(params, access));
  serveRoute(http, "instances", ({ key }) => ({ instances: instanceViews(node, key) }));

  serveRoute(http, "changeInstance", async ({ key, group, service, ip, port, cluster, enabled, weight }, request) => {
    if (enabled === undefined && weight === undefined)
      throw new ApiError("invalid_argument", "Param 'enabled' or 'weight' is required.");
    const address = hostAndPort({ ip, port });
    const found = node.directory
      .instances(key)
      .filter((one) => one.ip === ip && one.port === port && one.cluster === (cluster ?? one.cluster));
    if (found.length === 0) {
      node.directory.checkKnowsAll();
      const where = cluster === undefined ? address : `${address} in cluster ${cluster}`;
      throw new ApiError("not_found", `Service ${group}@@${service} has no instance at ${where}.`);
    }
    request.access.note(`instance ${address}`);
    await naming.overrides.change(key, found, whoCalls(request), (held) => ({
      ...held,
      enabled: enabled ?? held.enabled,
      weight: weight ?? held.weight,
    }));
    return {};
  });

  // Both load at their first call, so a node pays nothing for what nobody asks of it.
  serveRoute(http, "openApi", async () => (await import("./open-api.ts")).OPEN_API);
  http.get("/metrics", async (_request, reply) => {
    const { readMetrics } = await import("./metrics.ts");
    const { contentType, text } = await readMetrics({ ...parts, sampler, report: cluster.ownReport() });
    return reply.type(contentType).send(text);
  });

  return { peerRoutes: cluster.peerRoutes };
}
