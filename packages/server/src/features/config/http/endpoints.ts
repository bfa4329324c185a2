import { ApiError } from "@muster/core";
import { configNames } from "@muster/protocol";
import { read, write } from "../../../access/endpoint.ts";
import { RESULTS, ResultError } from "../../../nacos/envelope.ts";
import { pageJson, readPaging } from "../../../nacos/paging.ts";
import { readParam, wholeNumber } from "../../../nacos/params.ts";
import type { HttpCall } from "../../../ports/http/call.ts";
import { FORM_BYTES_MAX } from "../../../ports/http/form.ts";
import { endpoint } from "../../../ports/http/route.ts";
import type { TakeCensus } from "../census.ts";
import { type Config, type ConfigKey, type HistorySummary, keyText, type Variant } from "../model.ts";
import type { ConfigService } from "../operations.ts";
import { variantToRemove } from "../requests.ts";
import { summaryJson } from "./json.ts";
import {
  configsById,
  type Dialect,
  type NamedNamespace,
  oneConfig,
  oneNamespace,
  readActor,
  readAddressQuestion,
  readerOf,
  readSearch,
  readWrite,
  visibleIn,
} from "./params.ts";

export const NOT_FOUND_TEXT = "config data not exist";
const PAGE_CONTENT_LENGTH_MAX = 64 * 1024 * 1024;
const SEARCH_PAGES = { defaultSize: 100, sizeMax: 10_000, refuseZero: true } as const;
const HISTORY_PAGES = { ...SEARCH_PAGES, sizeMax: 500 };

type ToJson<Item> = (item: Item, tenant: string) => object;

function requireSameKey(found: ConfigKey | undefined, key: ConfigKey, idName: string): void {
  if (!found || keyText(found) === keyText(key)) return;
  throw new ResultError(403, RESULTS.accessDenied, `Param '${idName}' belongs to another config than the one named.`);
}

/** What the versions of Nacos's config API share. They differ only in their names and forms. */
export function configEndpoints(config: ConfigService, takeCensus: TakeCensus, dialect: Dialect) {
  const [named, namespace] = [oneConfig(dialect), oneNamespace(dialect)];

  function search(call: HttpCall, { namespace, tenant }: NamedNamespace, toJson: ToJson<Config>) {
    const paging = readPaging(call.params, SEARCH_PAGES);
    const page = config.search(readSearch(call, namespace, dialect), paging);
    return pageJson(page, paging, (item) => toJson(item, tenant));
  }

  return {
    /** The version that this caller is served. */
    read: endpoint({
      need: read(named),
      handle: (call, { key }) =>
        config.read(key, { ...readerOf(call), tag: readParam(call.params, "tag", configNames.tag) }),
    }),

    detail: (variant: Variant) =>
      endpoint({ need: read(named), handle: (_call, { key }) => config.detail(key, variant) }),

    publish: endpoint({
      need: write(named),
      audit: true,
      bodyBytesMax: FORM_BYTES_MAX,
      async handle(call, { key }) {
        await config.publish(readWrite(call, key, dialect), readActor(call));
        return true;
      },
    }),

    remove: endpoint({
      need: write(named),
      audit: true,
      async handle(call, { key }) {
        const variant = variantToRemove(config, key, readParam(call.params, "tag", configNames.release));
        await config.remove(key, readActor(call), variant);
        return true;
      },
    }),

    removeByIds: endpoint({
      need: write(configsById(config)),
      audit: true,
      async handle(call, configs) {
        const keys = configs.map(({ namespace, group, dataId }) => ({ namespace, group, dataId }));
        await config.removeAll(keys, readActor(call));
        return true;
      },
    }),

    stopBeta: endpoint({
      need: write(named),
      audit: true,
      async handle(call, { key }) {
        await config.remove(key, readActor(call), "beta");
        return true;
      },
    }),

    search: (toJson: ToJson<Config>) =>
      endpoint({ need: read(namespace), handle: (call, found) => search(call, found, toJson) }),

    /** The v1 and v2 lists carry each config's content. */
    searchWithContent: endpoint({
      need: read(namespace),
      handle(call, found) {
        let length = 0;
        return search(call, found, (item, tenant) => {
          const { content } = item;
          length += content.length;
          if (length <= PAGE_CONTENT_LENGTH_MAX) return { ...summaryJson(item, tenant), content };
          const cause = `This page holds over ${PAGE_CONTENT_LENGTH_MAX} characters of content.`;
          throw new ApiError("limit_exceeded", `${cause} Use a smaller pageSize.`);
        });
      },
    }),

    allInNamespace: (toJson: ToJson<Config>) =>
      endpoint({
        need: read(namespace),
        handle: (call, { namespace, tenant }) =>
          config.search(visibleIn(namespace, call)).items.map((item) => toJson(item, tenant)),
      }),

    history: (toJson: ToJson<HistorySummary>) =>
      endpoint({
        need: read(named),
        async handle({ params }, { key, tenant }) {
          const paging = readPaging(params, HISTORY_PAGES);
          return pageJson(await config.history(key, paging), paging, (entry) => toJson(entry, tenant));
        },
      }),

    historyEntry: endpoint({
      need: read(named),
      async handle({ params }, { key }) {
        const entry = await config.historyEntry(readParam(params, "nid", wholeNumber));
        requireSameKey(entry, key, "nid");
        return entry;
      },
    }),

    /** `id` is the config's. The key says as much, and still does once the config is deleted. */
    previous: endpoint({
      need: read(named),
      handle({ params }, { key }) {
        if (params.id !== undefined) requireSameKey(config.byIds([readParam(params, "id", wholeNumber)])[0], key, "id");
        return config.previous(key);
      },
    }),

    listenersOfConfig: endpoint({ need: read(named), handle: (_call, { key }) => takeCensus({ key }) }),
    listenersAtAddress: endpoint({
      need: "admin",
      audit: false,
      handle: ({ params }) => takeCensus(readAddressQuestion(params, dialect)),
    }),
  };
}
