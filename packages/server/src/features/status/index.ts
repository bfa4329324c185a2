import { ApiError, hostAndPort } from "@muster/core";
import type { Store } from "@muster/store";
import type { FastifyInstance } from "fastify";
import type { Auth } from "../../access/auth.ts";
import { serveRoute } from "../../operator-route.ts";
import type { ServerOptions } from "../../options.ts";
import { whoCalls } from "../../ports/http/call.ts";
import { credentialsOf } from "../../ports/http/guard.ts";
import type { PeerClient } from "../../ports/peers/peer-client.ts";
import type { Listeners } from "../config/listeners.ts";
import { createCatalog } from "../naming/catalog.ts";
import { instanceViews } from "../naming/instances.ts";
import type { Naming } from "../naming/naming.ts";
import { createClusterViews } from "./cluster-view.ts";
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
