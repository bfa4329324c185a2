import { ApiError } from "@muster/core";
import { configNames, names } from "@muster/protocol";
import { RESULTS, ResultError } from "../../../nacos/envelope.ts";
import { pageJson } from "../../../nacos/paging.ts";
import { flag, wholeNumber } from "../../../ports/http/call.ts";
import type { TakeCensus } from "../census.ts";
import { type Config, type ConfigKey, type HistoryEntry, type HistorySummary, keyText } from "../model.ts";
import { variantToRemove } from "../requests.ts";
import type { ConfigService } from "../service.ts";
import { summaryJson } from "./json.ts";
import {
  type Asked,
  readActor,
  readConfigsById,
  readConfigWrite,
  readHistoryPaging,
  readKey,
  readNamespace,
  readParam,
  readReader,
  readScope,
  readSearch,
  readSearchPaging,
  readTenant,
} from "./params.ts";

export type ConfigCalls = ReturnType<typeof createConfigCalls>;

export const NOT_FOUND_TEXT = "config data not exist";
const PAGE_CONTENT_LENGTH_MAX = 64 * 1024 * 1024;

type ToJson<Item> = (item: Item, tenant: string) => object;

function requireSameKey(found: ConfigKey | undefined, key: ConfigKey, idName: string): void {
  if (!found || keyText(found) === keyText(key)) return;
  throw new ResultError(403, RESULTS.accessDenied, `Param '${idName}' belongs to another config than the one named.`);
}

/** The calls that the v1, v2 and v3 routes share. The versions differ in their names and envelopes only. */
export function createConfigCalls(config: ConfigService, takeCensus: TakeCensus) {
  function search(ask: Asked, toJson: ToJson<Config>) {
    const [paging, tenant] = [readSearchPaging(ask), readTenant(ask)];
    return pageJson(config.search(readSearch(ask), paging), paging, (item) => toJson(item, tenant));
  }

  async function historyEntry(ask: Asked): Promise<HistoryEntry | undefined> {
    const key = readKey(ask);
    const entry = await config.historyEntry(readParam(ask, "nid", wholeNumber));
    requireSameKey(entry, key, "nid");
    return entry;
  }

  return {
    search,
    historyEntry,
    read: (ask: Asked) => config.read(readKey(ask), readReader(ask)),

    async publish(ask: Asked): Promise<true> {
      await config.publish(readConfigWrite(ask), readActor(ask));
      return true;
    },

    async remove(ask: Asked): Promise<true> {
      const key = readKey(ask);
      const variant = variantToRemove(config, key, readParam(ask, "tag", configNames.release));
      await config.remove(key, readActor(ask), variant);
      return true;
    },

    async removeByIds(ask: Asked): Promise<true> {
      const configs = readConfigsById(ask, config);
      if (!configs) throw new ApiError("invalid_argument", "Param 'ids' is required.");
      const keys = configs.map(({ namespace, group, dataId }) => ({ namespace, group, dataId }));
      await config.removeAll(keys, readActor(ask));
      return true;
    },

    async stopBeta(ask: Asked): Promise<true> {
      await config.remove(readKey(ask), readActor(ask), "beta");
      return true;
    },

    /** The v1 and v2 lists carry each config's content. */
    searchWithContent(ask: Asked) {
      let length = 0;
      return search(ask, (item, tenant) => {
        const { content } = item;
        length += content.length;
        if (length <= PAGE_CONTENT_LENGTH_MAX) return { ...summaryJson(item, tenant), content };
        const cause = `This page holds over ${PAGE_CONTENT_LENGTH_MAX} characters of content.`;
        throw new ApiError("limit_exceeded", `${cause} Use a smaller pageSize.`);
      });
    },

    allInNamespace(ask: Asked, toJson: ToJson<Config>) {
      const tenant = readTenant(ask);
      return config.search(readScope(ask)).items.map((item) => toJson(item, tenant));
    },

    async history(ask: Asked, toJson: ToJson<HistorySummary>) {
      const [paging, tenant] = [readHistoryPaging(ask), readTenant(ask)];
      return pageJson(await config.history(readKey(ask), paging), paging, (entry) => toJson(entry, tenant));
    },

    /** `id` is the config's. The key says as much, and still does once the config is deleted. */
    previous(ask: Asked): Promise<HistoryEntry | undefined> {
      const key = readKey(ask);
      const id = readParam(ask, "id", wholeNumber.optional());
      if (id !== undefined) requireSameKey(config.byIds([id])[0], key, "id");
      return config.previous(key);
    },

    listenersOfConfig: (ask: Asked) => takeCensus({ key: readKey(ask) }),

    /** In every namespace, unless one is named. */
    listenersAtAddress(ask: Asked) {
      ask.request.access.requireAdmin();
      const everywhere = readParam(ask, "all", flag(false)) || !ask.params[ask.dialect.namespace];
      return takeCensus({ ip: readParam(ask, "ip", names.ip), namespace: everywhere ? undefined : readNamespace(ask) });
    },
  };
}
