// How the config routes read their parameters. Every route names its namespace and configs through these functions.

import { ApiError } from "@muster/core";
import { names, PublishOptions, configNames as rules } from "@muster/protocol";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { ofConfig } from "../../../access/access.ts";
import { parse } from "../../../nacos/params.ts";
import { addressOf, header, type Params, paramsAreUtf8, rawParams, wholeNumber } from "../../../ports/http/call.ts";
import type { Actor, Config, ConfigKey, ConfigWrite, Paging, Reader, Search } from "../model.ts";
import { allowedKey, configWriteOf } from "../requests.ts";
import type { ConfigService } from "../service.ts";

/** Percent-encoding can triple the content. */
export const PUBLISH_LIMIT = { bodyLimit: 3 * rules.CONTENT_BYTES_MAX + 1024 * 1024 };
const IDS_MAX = 10_000;
const SEARCH_PAGE_MAX = 10_000;
const HISTORY_PAGE_MAX = 500;

/** What an API version calls the namespace and the group, and how it writes the default namespace. */
export interface Dialect {
  namespace: string;
  group: string;
  defaultTenant: string;
}

export const V1: Dialect = { namespace: "tenant", group: "group", defaultTenant: "" };
export const V2: Dialect = { namespace: "namespaceId", group: "group", defaultTenant: "" };
export const V3: Dialect = { namespace: "namespaceId", group: "groupName", defaultTenant: names.DEFAULT_NAMESPACE };
export const MUSTER: Dialect = { namespace: "namespace", group: "group", defaultTenant: names.DEFAULT_NAMESPACE };

export interface Asked {
  request: FastifyRequest;
  params: Params;
  dialect: Dialect;
}

/** Trimmed, and absent if blank, but for the content. */
export function asked(request: FastifyRequest, dialect: Dialect, more: Params = {}): Asked {
  const params = Object.assign(rawParams(request), more);
  for (const name in params) if (name !== "content") params[name] = params[name]?.trim() || undefined;
  return { request, params, dialect };
}

export function readParam<Schema extends z.ZodType>({ params }: Asked, name: string, schema: Schema): z.output<Schema> {
  const parsed = schema.safeParse(params[name]);
  if (parsed.success) return parsed.data;
  const named = new z.ZodError(parsed.error.issues.map((issue) => ({ ...issue, path: [name] })));
  throw new ApiError("invalid_argument", names.describeIssue(named));
}

/** The namespace in the caller's spelling, for the reply. */
export const readTenant = (ask: Asked): string =>
  readParam(ask, ask.dialect.namespace, rules.tenant) || ask.dialect.defaultTenant;

export const readNamespace = (ask: Asked): string => rules.namespaceOf(readTenant(ask));

export function readKey(ask: Asked): ConfigKey {
  const dataId = readParam(ask, "dataId", rules.dataId);
  const wire = { dataId, group: readParam(ask, ask.dialect.group, rules.group), tenant: readTenant(ask) };
  return allowedKey(wire, ask.request.access);
}

const commaList = (text = "") => text.split(",").flatMap((one) => one.trim() || []);
const Ids = z.preprocess(
  (text) => commaList(text as string | undefined),
  z.array(wholeNumber).max(IDS_MAX, `may list at most ${IDS_MAX} ids`),
);

/** The configs that `ids` names, in any namespace. Nothing if it is not given. */
export function readConfigsById(ask: Asked, config: ConfigService, action?: "read"): Config[] | undefined {
  const ids = readParam(ask, "ids", Ids);
  if (ids.length === 0) return undefined;
  const { access } = ask.request;
  const found = config.byIds([...new Set(ids)]);
  for (const one of found) {
    // The usual refusal names the config, and ids are easy to guess.
    if (!access.mayEnter(one.namespace)) access.refuse(`use config ${one.id}`);
    access.require(ofConfig(one), action);
  }
  return found;
}

export function readActor(ask: Asked): Actor {
  const user = readParam(ask, ask.params.srcUser ? "srcUser" : "src_user", rules.user);
  return { user: ask.request.user || (user ?? ""), ip: addressOf(ask.request) };
}

export const readerOf = (request: FastifyRequest): Reader => ({
  ip: addressOf(request),
  labelTag: header(request, "Vipserver-Tag"),
});

export const readReader = (ask: Asked): Reader => ({ ...readerOf(ask.request), tag: readParam(ask, "tag", rules.tag) });

const Publish = PublishOptions.extend({ content: rules.content, casMd5: rules.md5 });

export function readConfigWrite(ask: Asked): ConfigWrite {
  const { request, params } = ask;
  const key = readKey(ask);
  // Nacos takes these two only as headers. Ignored as parameters, they would release a beta to all or skip the check.
  const { content, casMd5, ...options } = parse(Publish, {
    ...params,
    config_tags: params.config_tags ?? params.configTags,
    betaIps: header(request, "betaIps") ?? params.betaIps,
    casMd5: header(request, "casMd5") ?? params.casMd5,
  });
  if (content.includes("\ufffd") && !paramsAreUtf8(request)) {
    throw new ApiError("invalid_argument", "Param 'content' is illegal, it is not UTF-8. Save it as UTF-8 first.");
  }
  const write = configWriteOf(key, content, options, casMd5);
  // Left out, these two stay as they were. Older SDKs send them empty when unset, so only on v3 does that clear them.
  const isSent = (...spellings: string[]) => ask.dialect === V3 && spellings.some((name) => name in params);
  if (isSent("appName")) write.appName ??= "";
  if (isSent("configTags", "config_tags")) write.tags ??= [];
  return write;
}

const filter = z.string().max(1024, "must be at most 1024 characters long").optional();
const Mode = z.enum(["accurate", "blur"], "must be accurate or blur").default("blur");

/** All of a namespace that the caller may read. */
export function readScope(ask: Asked): Search {
  const { access } = ask.request;
  const namespace = readNamespace(ask);
  access.requireIn(namespace);
  return { namespace, isVisible: (key) => access.mayRead(ofConfig(key)) };
}

export function readSearch(ask: Asked): Search {
  const either = (name: string, other: string) => readParam(ask, ask.params[name] ? name : other, filter);
  return {
    ...readScope(ask),
    group: readParam(ask, ask.dialect.group, filter),
    dataId: readParam(ask, "dataId", filter),
    blur: readParam(ask, "search", Mode) === "blur",
    appName: readParam(ask, "appName", filter),
    tags: commaList(either("config_tags", "configTags")),
    types: commaList(either("types", "type")),
    content: either("config_detail", "configDetail"),
  };
}

const positive = wholeNumber.refine((number) => number > 0, "must be at least 1");

function readPaging(ask: Asked, sizeMax: number): Paging {
  const pageSize = Math.min(readParam(ask, "pageSize", positive.default(100)), sizeMax);
  return { pageNo: readParam(ask, "pageNo", positive.default(1)), pageSize };
}

export const readSearchPaging = (ask: Asked) => readPaging(ask, SEARCH_PAGE_MAX);
export const readHistoryPaging = (ask: Asked) => readPaging(ask, HISTORY_PAGE_MAX);
