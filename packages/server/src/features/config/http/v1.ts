import type { FastifyInstance, FastifyReply } from "fastify";
import type { Logger } from "pino";
import { PLAIN_TEXT, rest, v1Errors } from "../../../nacos/v1-forms.ts";
import { flag } from "../../../ports/http/call.ts";
import type { Census } from "../census.ts";
import type { Config, HistoryEntry } from "../model.ts";
import type { ConfigService } from "../service.ts";
import { type ConfigCalls, NOT_FOUND_TEXT } from "./endpoints.ts";
import { datedSummaryJson, fullItemJson, gapsJson, historyJson, itemJson, listenerMd5s } from "./json.ts";
import { type LongPolls, NO_CACHE, POLL_LIMIT } from "./long-poll.ts";
import { type Asked, asked, PUBLISH_LIMIT, readKey, readParam, readTenant, V1 } from "./params.ts";
import { ARCHIVE_LIMIT, cloneConfigs, exportConfigs, importConfigs, type Outcome } from "./transfer.ts";

const BASE = "/nacos/v1/cs";

/** Always as plain text, whatever the config's type, so that no browser runs it. */
function sendContent(reply: FastifyReply, found: Config | undefined): string {
  reply.headers(NO_CACHE).type(PLAIN_TEXT);
  if (!found) {
    reply.code(404);
    return `${NOT_FOUND_TEXT}\n`;
  }
  const { variant, encryptedDataKey } = found;
  const headers = {
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Content-MD5": found.md5,
    "Config-Type": found.type,
    "Last-Modified": new Date(found.modifiedAtMs).toUTCString(),
    "Encrypted-Data-Key": encryptedDataKey,
    isBeta: variant === "beta" ? "true" : "",
    tag: variant.slice("tag_".length),
  };
  // Fastify would write the names in lower case, and some SDKs look them up in a case-sensitive map.
  for (const [name, value] of Object.entries(headers)) if (value) reply.raw.setHeader(name, value);
  return found.content;
}

function listenersJson(ask: Asked, census: Census, by: "ip" | "config") {
  const gaps = gapsJson(census);
  const md5s = listenerMd5s(census, by, ask.params.tenant === "public" ? "public" : "");
  return { collectStatus: gaps ? 206 : 200, lisentersGroupkeyStatus: md5s, ...gaps };
}

/** Read leniently: taken for unset, `beta=True` would delete the formal version. */
const isMarked = (ask: Asked, marker: string) => readParam(ask, marker, flag(false));
const entryJson = (ask: Asked, entry: HistoryEntry | undefined) => (entry ? historyJson(entry, readTenant(ask)) : "");
const outcomeJson = ({ failure, data }: Outcome, message: string) => ({ ...rest(data, message), ...failure });

/** Nacos's v1 config routes. Marker parameters choose among the operations on one path. */
export function addConfigV1(
  app: FastifyInstance,
  config: ConfigService,
  calls: ConfigCalls,
  polls: LongPolls,
  log: Logger,
) {
  const errors = v1Errors(log);
  const get = (path: string, handle: (ask: Asked, reply: FastifyReply) => unknown) =>
    app.get(BASE + path, errors, async (request, reply) => handle(asked(request, V1), reply));

  get("/configs", (ask, reply) => {
    const { params } = ask;
    if (params.search) return calls.searchWithContent(ask);
    if (isMarked(ask, "exportV2")) return exportConfigs(ask, config, 2, reply);
    if (isMarked(ask, "export")) return exportConfigs(ask, config, 1, reply);
    if (isMarked(ask, "beta")) {
      const beta = config.detail(readKey(ask), "beta");
      return rest(beta ? { ...itemJson(beta, readTenant(ask)), betaIps: beta.betaIps.join() } : null, "query beta ok");
    }
    if (params.show === "all") {
      const found = config.detail(readKey(ask));
      return found ? fullItemJson(found, readTenant(ask)) : "";
    }
    return sendContent(reply, calls.read(ask));
  });

  const bodyLimit = Math.max(PUBLISH_LIMIT.bodyLimit, ARCHIVE_LIMIT.bodyLimit);
  app.post(`${BASE}/configs`, { ...errors, bodyLimit }, async (request) => {
    const ask = asked(request, V1);
    if (isMarked(ask, "import")) {
      return outcomeJson(await importConfigs(request, { ...V1, namespace: "namespace" }, config), "import success");
    }
    if (isMarked(ask, "clone")) return outcomeJson(await cloneConfigs(ask, config), "Clone Completed Successfully");
    return calls.publish(ask);
  });

  app.delete(`${BASE}/configs`, errors, async (request) => {
    const ask = asked(request, V1);
    if (ask.params.delType === "ids") return rest(await calls.removeByIds(ask));
    if (isMarked(ask, "beta")) return rest(await calls.stopBeta(ask), "stop beta ok");
    return calls.remove(ask);
  });

  app.post(`${BASE}/configs/listener`, { ...errors, ...POLL_LIMIT }, polls.handle);
  get("/configs/listener", async (ask) => listenersJson(ask, await calls.listenersOfConfig(ask), "ip"));
  get("/listener", async (ask) => listenersJson(ask, await calls.listenersAtAddress(ask), "config"));

  get("/history", async (ask) =>
    ask.params.search ? calls.history(ask, historyJson) : entryJson(ask, await calls.historyEntry(ask)),
  );
  get("/history/previous", async (ask) => entryJson(ask, await calls.previous(ask)));
  get("/history/configs", (ask) => calls.allInNamespace(ask, datedSummaryJson));
}
