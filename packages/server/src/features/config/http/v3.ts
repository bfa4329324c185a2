import { ApiError } from "@muster/core";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { envelope, envelopedRoutes, RESULTS, ResultError } from "../../../nacos/envelope.ts";
import type { Census } from "../census.ts";
import type { ConfigService } from "../service.ts";
import { type ConfigCalls, NOT_FOUND_TEXT } from "./endpoints.ts";
import { betaJsonV3, detailJsonV3, gapsJson, historyJsonV3, listenerMd5s, summaryJsonV3 } from "./json.ts";
import { type Asked, asked, PUBLISH_LIMIT, readKey, readTenant, V3 } from "./params.ts";
import { ARCHIVE_LIMIT, cloneConfigs, exportConfigs, FAILURES, importConfigs, type Outcome } from "./transfer.ts";

function found<Item>(item: Item | undefined, message: string): Item {
  if (!item) throw new ApiError("not_found", message);
  return item;
}

function listenersJson(census: Census, queryType: "config" | "ip") {
  const listenersStatus = listenerMd5s(census, queryType === "config" ? "ip" : "config", V3.defaultTenant);
  return { queryType, listenersStatus, ...gapsJson(census) };
}

function outcomeJson({ failure, data }: Outcome) {
  const code = failure?.code === FAILURES.noSuchNamespace ? RESULTS.noSuchNamespace.code : (failure?.code ?? 0);
  return { ...envelope(data), ...failure, code };
}

export function addConfigV3(app: FastifyInstance, config: ConfigService, calls: ConfigCalls, log: Logger): void {
  envelopedRoutes(app, "/nacos/v3/client/cs", log).route("GET", "/config", (request) => {
    const served = calls.read(asked(request, V3));
    if (!served) throw new ResultError(200, RESULTS.notFound, NOT_FOUND_TEXT);
    const { content, md5, encryptedDataKey, variant, type: contentType, modifiedAtMs: lastModified } = served;
    const outcome = { resultCode: 200, errorCode: 0, message: null, requestId: null, success: true };
    const release = { tag: variant.slice("tag_".length) || null, beta: variant === "beta" };
    return { ...outcome, content, encryptedDataKey, contentType, md5, lastModified, ...release };
  });

  const { route, bare } = envelopedRoutes(app, "/nacos/v3/admin/cs", log);
  const get = (path: string, handle: (ask: Asked) => unknown) =>
    route("GET", path, (request) => handle(asked(request, V3)));

  get("/config", (ask) => detailJsonV3(found(config.detail(readKey(ask)), NOT_FOUND_TEXT), readTenant(ask)));
  route("POST", "/config", (request) => calls.publish(asked(request, V3)), PUBLISH_LIMIT);
  route("DELETE", "/config", (request) => calls.remove(asked(request, V3)));
  route("DELETE", "/config/batch", (request) => calls.removeByIds(asked(request, V3)));
  get("/config/list", (ask) => calls.search(ask, summaryJsonV3));

  get("/config/beta", (ask) => {
    return betaJsonV3(found(config.detail(readKey(ask), "beta"), "The config has no beta release."), readTenant(ask));
  });
  route("DELETE", "/config/beta", (request) => calls.stopBeta(asked(request, V3)));

  get("/config/listener", async (ask) => listenersJson(await calls.listenersOfConfig(ask), "config"));
  get("/listener", async (ask) => listenersJson(await calls.listenersAtAddress(ask), "ip"));

  bare("GET", "/config/export", (request, reply) => exportConfigs(asked(request, V3), config, 2, reply));
  bare("POST", "/config/import", (request) => importConfigs(request, V3, config).then(outcomeJson), ARCHIVE_LIMIT);
  bare("POST", "/config/clone", (request) => cloneConfigs(asked(request, V3), config).then(outcomeJson));

  const noEntry = "There is no such history entry.";
  get("/history/list", (ask) => calls.history(ask, historyJsonV3));
  get("/history", async (ask) => historyJsonV3(found(await calls.historyEntry(ask), noEntry), readTenant(ask)));
  get("/history/previous", async (ask) => historyJsonV3(found(await calls.previous(ask), noEntry), readTenant(ask)));
  get("/history/configs", (ask) => calls.allInNamespace(ask, summaryJsonV3));
}
