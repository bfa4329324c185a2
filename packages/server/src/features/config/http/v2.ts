import { ApiError } from "@muster/core";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { envelopedRoutes } from "../../../nacos/envelope.ts";
import type { HistoryEntry } from "../model.ts";
import type { ConfigService } from "../service.ts";
import { type ConfigCalls, NOT_FOUND_TEXT } from "./endpoints.ts";
import { datedSummaryJson, historyJson } from "./json.ts";
import { type Asked, asked, PUBLISH_LIMIT, readTenant, V1, V2 } from "./params.ts";

const NOTHING = { content: "", md5: "" };

const entryJson = (ask: Asked, entry: HistoryEntry | undefined) => entry && historyJson(entry, readTenant(ask));

export function addConfigV2(app: FastifyInstance, config: ConfigService, calls: ConfigCalls, log: Logger): void {
  const { route, bare } = envelopedRoutes(app, "/nacos/v2/cs", log);
  const get = (path: string, handle: (ask: Asked) => unknown) =>
    route("GET", path, (request) => handle(asked(request, V2)));

  route("GET", "/config", (request, reply) => {
    const found = calls.read(asked(request, V2));
    if (!found) throw new ApiError("not_found", NOT_FOUND_TEXT);
    reply.raw.setHeader("Content-MD5", found.md5).setHeader("Config-Type", found.type);
    return found.content;
  });
  route("POST", "/config", (request) => calls.publish(asked(request, V2)), PUBLISH_LIMIT);
  route("DELETE", "/config", (request) => calls.remove(asked(request, V2)));
  bare("GET", "/config/searchDetail", (request) => calls.searchWithContent(asked(request, V1)));

  get("/history/list", (ask) => calls.history(ask, historyJson));
  get("/history", async (ask) => entryJson(ask, await calls.historyEntry(ask)));
  get("/history/previous", async (ask) => entryJson(ask, await calls.previous(ask)));
  get("/history/configs", (ask) => calls.allInNamespace(ask, datedSummaryJson));
  get("/history/detail", async (ask) => {
    const entry = await calls.historyEntry(ask);
    if (!entry) return null;
    const { content: _content, md5: _md5, ...change } = historyJson(entry, readTenant(ask));
    const before = entry.operation === "insert" ? NOTHING : entry;
    const after = (await config.contentAfter(entry)) ?? NOTHING;
    const original = { originalContent: before.content, originalMd5: before.md5 };
    return { ...change, ...original, updatedContent: after.content, updatedMd5: after.md5 };
  });
}
