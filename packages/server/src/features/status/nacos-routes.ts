// Nacos's routes for members, health and server state.
import type { Node } from "@muster/core";
import type { Store } from "@muster/store";
import type { FastifyInstance, HTTPMethods } from "fastify";
import type { Logger } from "pino";
import { envelope, envelopedRoutes, RESULTS, ResultError } from "../../nacos/envelope.ts";
import { rest } from "../../nacos/v1-forms.ts";
import { type Params, trimmedParams } from "../../ports/http/call.ts";
import { NO_LOG_LEVELS, notHere } from "../naming/http/operator.ts";

interface Parts {
  node: Node;
  store: Store;
  isServing: () => boolean;
  authEnabled: boolean;
  log: Logger;
}

/** Tools choose their routes by this number, so it names the Nacos whose API Muster follows. */
const NACOS_VERSION = "2.5.1";
const STATES = ["STARTING", "UP", "SUSPICIOUS", "DOWN", "ISOLATION"];
const NACOS_STATES = { up: "UP", starting: "STARTING", suspect: "SUSPICIOUS", down: "DOWN" };
const METHODS: HTTPMethods[] = ["GET", "POST", "PUT", "DELETE"];

const NO_RAFT = notHere("Muster has no Raft, Derby or id generator. Its durable data is in an SQL database.");
const NO_MEMBER_EDITS = notHere("members are set by --members, or by --members-file, which is reread when it changes.");
const NO_LOADER = notHere("Muster does not move SDK connections between nodes.");

export function addClusterRoutes(app: FastifyInstance, { node, store, isServing, authEnabled, log }: Parts): void {
  const { membership, self } = node;

  function member(address: string, state: string, failAccessCnt: number, generation: number | undefined) {
    const at = address.lastIndexOf(":");
    const extendInfo = { version: NACOS_VERSION, generation };
    return {
      ip: address.slice(0, at),
      port: Number(address.slice(at + 1)),
      state,
      extendInfo,
      address,
      failAccessCnt,
      abilities: {},
    };
  }

  const ownMember = () => member(self.member, "UP", 0, self.generation);

  function members({ keyword, address, state }: Params = {}) {
    if (state && !STATES.includes(state.toUpperCase())) {
      throw new ResultError(400, { code: 23000, message: "illegal state" }, `Illegal state: ${state}`);
    }
    const others = membership
      .peers()
      .map((peer) => member(peer.id, NACOS_STATES[peer.state], peer.failures, peer.generation));
    return [ownMember(), ...others]
      .filter(
        (one) => one.address.startsWith(keyword ?? address ?? "") && one.state === (state?.toUpperCase() ?? one.state),
      )
      .sort((a, b) => (a.address < b.address ? -1 : 1));
  }

  const state = () => ({
    server: "muster",
    version: NACOS_VERSION,
    startup_mode: membership.peerIds().length === 0 ? "standalone" : "cluster",
    function_mode: "all",
    auth_enabled: String(authEnabled),
    login_page_enabled: "false",
  });

  const v1 = (path: string, handle: (params: Params) => unknown) =>
    app.get(`/nacos/v1${path}`, async (request) => handle(trimmedParams(request)));
  v1("/core/cluster/self", () => rest(ownMember()));
  v1("/core/cluster/nodes", ({ keyword }) => rest(members({ keyword })));
  v1("/core/cluster/simple/nodes", () => rest(members({ state: "UP" }).map(({ address }) => address)));
  v1("/core/cluster/health", () => rest("UP"));
  v1("/console/server/state", state);
  v1("/cs/health", () => (store.exists && store.outage() === undefined ? "UP" : "DOWN:the database cannot be used"));
  for (const [url, handler] of [
    ["/core/ops/*", NO_RAFT],
    ["/cs/ops/*", NO_RAFT],
    ["/core/cluster/switch/lookup", NO_MEMBER_EDITS],
    ["/core/cluster/server/leave", NO_MEMBER_EDITS],
  ] as const) {
    app.route({ method: METHODS, url: `/nacos/v1${url}`, handler });
  }

  for (const base of ["/nacos/v2/core", "/nacos/v3/admin/core"]) {
    const { route } = envelopedRoutes(app, base, log);
    route("GET", "/cluster/node/self", ownMember);
    route("GET", "/cluster/node/self/health", () => "UP");
    route("GET", "/cluster/node/list", (request) => members(trimmedParams(request)));
    for (const path of ["/cluster/node/list", "/cluster/lookup"]) route("PUT", path, NO_MEMBER_EDITS);
    route("PUT", "/ops/log", NO_LOG_LEVELS);
    for (const method of METHODS) {
      route(method, "/ops/*", NO_RAFT);
      route(method, "/loader/*", NO_LOADER);
    }
  }
  const v3 = envelopedRoutes(app, "/nacos/v3/admin", log);
  v3.route("GET", "/core/state", state);
  for (const method of METHODS) v3.route(method, "/cs/ops/*", NO_RAFT);

  const always = { config: { whileNotServing: true } };
  const NOT_READY = "naming and config are not in readiness";
  app.get("/nacos/v1/console/health/liveness", always, async () => "OK");
  app.get("/nacos/v1/console/health/readiness", always, (_request, reply) => {
    reply.code(isServing() ? 200 : 500).send(isServing() ? "OK" : NOT_READY);
  });
  for (const base of ["/nacos/v2/console/health", "/nacos/v3/admin/core/state"]) {
    app.get(`${base}/liveness`, always, async () => envelope("ok"));
    app.get(`${base}/readiness`, always, async () =>
      isServing() ? envelope("ok") : { ...RESULTS.serverError, data: NOT_READY },
    );
  }
}
