import { randomUUID } from "node:crypto";
import { ApiError } from "@muster/core";
import { configNames as rules } from "@muster/protocol";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import { envelopedRoutes, RESULTS, ResultError } from "../../../nacos/envelope.ts";
import { rest, v1Errors } from "../../../nacos/v1-forms.ts";
import type { ConfigService } from "../service.ts";
import { namespaceJson } from "./json.ts";
import { type Asked, asked, readNamespace, readParam, readTenant, V1, V2, V3 } from "./params.ts";

const V1_PATH = "/nacos/v1/console/namespaces";

const isRefusal = (error: unknown): error is ApiError =>
  error instanceof ApiError && (error.code === "invalid_argument" || error.code === "conflict");

/** A namespace in which the caller has some permission. */
function readOpen(ask: Asked): string {
  const { access, method } = ask.request;
  const id = readNamespace(ask);
  if (!access.mayEnter(id)) access.refuse(`see namespace ${id}`);
  if (method !== "GET" && method !== "HEAD") access.note(`namespace ${id}`);
  return id;
}

/** Nacos's namespace routes, in all three versions. */
export function addNamespaces(app: FastifyInstance, { namespaces }: ConfigService, log: Logger): void {
  const list = ({ dialect, request: { access } }: Asked) =>
    namespaces.list().flatMap((one) => (access.mayEnter(one.id) ? namespaceJson(one, dialect.defaultTenant) : []));
  const exists = (ask: Asked) => Boolean(ask.params[ask.dialect.namespace] && namespaces.get(readOpen(ask)));
  const readFields = (ask: Asked, nameParam: string) => ({
    name: readParam(ask, nameParam, rules.namespaceName),
    description: readParam(ask, "namespaceDesc", rules.namespaceDesc) ?? "",
  });

  function get(ask: Asked) {
    const id = readOpen(ask);
    const namespace = namespaces.get(id);
    if (!namespace) throw new ResultError(404, RESULTS.noSuchNamespace, `There is no namespace ${id}.`);
    return namespaceJson(namespace, readTenant(ask));
  }

  async function create(ask: Asked): Promise<true> {
    const id = ask.params[ask.dialect.namespace] ? readOpen(ask) : randomUUID();
    await namespaces.create({ id, ...readFields(ask, "namespaceName") });
    return true;
  }

  async function update(ask: Asked, nameParam = "namespaceName"): Promise<true> {
    await namespaces.update({ id: readOpen(ask), ...readFields(ask, nameParam) });
    return true;
  }

  async function remove(ask: Asked): Promise<true> {
    await namespaces.remove(readOpen(ask));
    return true;
  }

  const errors = v1Errors(log);
  const askedV1 = (request: FastifyRequest, namespace: string) => asked(request, { ...V1, namespace });
  app.get(V1_PATH, errors, async (request) => {
    const ask = askedV1(request, "namespaceId");
    if (ask.params.checkNamespaceIdExist === "true") return exists(askedV1(request, "customNamespaceId"));
    return ask.params.show === "all" ? get(ask) : rest(list(ask));
  });
  app.post(V1_PATH, errors, (request, reply) =>
    create(askedV1(request, "customNamespaceId")).catch((error) => {
      if (!isRefusal(error)) throw error;
      // Clients compare the body with "true", so the cause has to go elsewhere.
      reply.header("muster-error", error.message.replace(/[^ -~]/g, "?"));
      return false;
    }),
  );
  app.put(V1_PATH, errors, (request) => update(askedV1(request, "namespace"), "namespaceShowName"));
  app.delete(V1_PATH, errors, (request) => remove(askedV1(request, "namespaceId")));

  const bases = { "/nacos/v2/console/namespace": V2, "/nacos/v3/admin/core/namespace": V3 };
  for (const [base, dialect] of Object.entries(bases)) {
    const { route } = envelopedRoutes(app, base, log);
    const writing = (write: (ask: Asked) => Promise<true>) => (request: FastifyRequest) =>
      write(asked(request, dialect)).catch((error) => {
        const isIllegal = isRefusal(error) && !error.message.endsWith("is required.");
        throw isIllegal ? new ResultError(400, RESULTS.illegalNamespace, error.message) : error;
      });
    route("GET", "/list", (request) => list(asked(request, dialect)));
    route("GET", "", (request) => get(asked(request, dialect)));
    route("POST", "", writing(create));
    route("PUT", "", writing(update));
    route("DELETE", "", writing(remove));
    if (dialect === V3) route("GET", "/check", (request) => Number(exists(asked(request, dialect))));
  }
}
