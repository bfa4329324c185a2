import { ApiError } from "@muster/core";
import { envelopedRoutes } from "../../../nacos/envelope.ts";
import type { Route } from "../../../ports/http/route.ts";
import type { TakeCensus } from "../census.ts";
import type { HistoryEntry } from "../model.ts";
import type { ConfigService } from "../operations.ts";
import { configEndpoints, NOT_FOUND_TEXT } from "./endpoints.ts";
import { datedSummaryJson, historyJson } from "./json.ts";
import { type NamedConfig, V1, V2 } from "./params.ts";

const NOTHING = { content: "", md5: "" };

const entryJson = (entry: HistoryEntry | undefined, { tenant }: NamedConfig) => entry && historyJson(entry, tenant);

export function v2Routes(config: ConfigService, takeCensus: TakeCensus): Route[] {
  const { route, bare } = envelopedRoutes("/nacos/v2/cs");
  const shared = configEndpoints(config, takeCensus, V2);
  return [
    route("GET", "/config", shared.read, (found, _named, { reply }) => {
      if (!found) throw new ApiError("not_found", NOT_FOUND_TEXT);
      reply.raw.setHeader("Content-MD5", found.md5).setHeader("Config-Type", found.type);
      return found.content;
    }),
    route("POST", "/config", shared.publish),
    route("DELETE", "/config", shared.remove),
    bare("GET", "/config/searchDetail", configEndpoints(config, takeCensus, V1).searchWithContent),

    route("GET", "/history/list", shared.history(historyJson)),
    route("GET", "/history", shared.historyEntry, entryJson),
    route("GET", "/history/previous", shared.previous, entryJson),
    route("GET", "/history/configs", shared.allInNamespace(datedSummaryJson)),
    route("GET", "/history/detail", shared.historyEntry, async (entry, { tenant }) => {
      if (!entry) return null;
      const { content: _content, md5: _md5, ...change } = historyJson(entry, tenant);
      const before = entry.operation === "insert" ? NOTHING : entry;
      const after = (await config.contentAfter(entry)) ?? NOTHING;
      const original = { originalContent: before.content, originalMd5: before.md5 };
      return { ...change, ...original, updatedContent: after.content, updatedMd5: after.md5 };
    }),
  ];
}
