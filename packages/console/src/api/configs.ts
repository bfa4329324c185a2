// Configs and namespaces, over Nacos's routes and /muster/v1/configs.
import type { Page, Params } from "@muster/protocol/nacos-http";
import type { AnswerOf } from "@muster/protocol/operator-api";
import { mutate } from "swr";
import { CallError, json, operator, send, v3 } from "./call.ts";
import { useLive } from "./live.ts";

export type ConfigKey = { namespace: string; group: string; dataId: string };
export type Details = { type: string; desc: string; appName: string; configTags: string };

export interface ConfigRow extends Details {
  id: string;
  groupName: string;
  dataId: string;
  modifyTime: number;
}

export interface Config extends Details {
  content: string;
  md5: string;
  modifyTime: number;
  /** The console does not edit these four, and a publish that left them out would clear them. */
  use: string;
  effect: string;
  schema: string;
  encryptedDataKey: string;
}

export type Release = AnswerOf<"releases">["releases"][number];
export type Census = AnswerOf<"listeners">;

/** All that a config's name stands for now. */
export interface Versions {
  name: ConfigKey;
  /** The formal version. */
  config: Config | null;
  releases: Release[];
}

export interface Change {
  id: string;
  opType: "I" | "U" | "D";
  /** "" for the formal version. */
  grayName: string;
  srcUser: string;
  srcIp: string;
  modifyTime: number;
}

export interface Namespace {
  namespace: string;
  namespaceShowName: string;
  namespaceDesc: string;
  configCount: number;
}

export interface Transfer {
  succCount: number;
  skipCount?: number;
  failData?: { dataId: string; group: string }[];
  skipData?: { dataId: string; group: string }[];
  unrecognizedData?: { itemName: string; reason: string }[];
}

const CONFIG = "admin/cs/config";
/** No content has this MD5, so a compare-and-set with it only creates. */
const ABSENT = "absent";

const inV3 = ({ namespace, group, dataId }: ConfigKey) => ({ namespaceId: namespace, groupName: group, dataId });
/** A large config is fetched again less often: about 100 KB a second. */
const intervalFor = (length = 0) => 2000 + length / 100;

/** `null` if there is none. Only v1 gives all the details. */
async function readConfig({ namespace, ...names }: ConfigKey): Promise<Config | null> {
  const text = await (await send("GET", "nacos/v1/cs/configs", { ...names, tenant: namespace, show: "all" })).text();
  return text ? JSON.parse(text) : null;
}

const configInterval = (config: Config | null | undefined) => intervalFor(config?.content.length);
export const useConfig = (key: ConfigKey) =>
  useLive(["config", key], () => readConfig(key), { refreshInterval: configInterval });

export const refreshConfig = (key: ConfigKey) => Promise.all([mutate(["config", key]), mutate(["releases", key])]);

const releasesInterval = (all: Release[] = []) => intervalFor(all.reduce((sum, one) => sum + one.content.length, 0));
export const useReleases = (key: ConfigKey) =>
  useLive(["releases", key], async () => (await operator("releases", key)).releases, {
    refreshInterval: releasesInterval,
  });

export const useListeners = (key: ConfigKey) => useLive(["listeners", key], () => operator("listeners", key));

export const useConfigList = (params: Params) =>
  useLive(["configs", params], () => v3<Page<ConfigRow>>("GET", `${CONFIG}/list`, params), {
    keepPreviousData: true,
  });

export const useHistory = (key: ConfigKey, pageSize: number) =>
  useLive(
    ["history", key, pageSize],
    () => v3<Page<Change>>("GET", "admin/cs/history/list", { ...inV3(key), pageSize }),
    { keepPreviousData: true },
  );

/** What an update or a delete replaced, or what an insert wrote. It never changes. */
export const useHistoryContent = (key: ConfigKey, nid: string | undefined) =>
  useLive(
    nid ? ["history-entry", key, nid] : null,
    async () => (await v3<{ content: string }>("GET", "admin/cs/history", { ...inV3(key), nid })).content,
    { refreshInterval: 0, revalidateOnFocus: false },
  );

export const useNamespaces = () =>
  useLive(["namespaces"], () => v3<Namespace[]>("GET", "admin/core/namespace/list"), { refreshInterval: 5000 });

/** Fails with `conflict` unless the version that it replaces has `replacedMd5`, or is absent. */
export function publish(key: ConfigKey, fields: Params, replacedMd5: string | undefined) {
  return v3("POST", CONFIG, { ...fields, ...inV3(key), casMd5: replacedMd5 || ABSENT });
}

/** Fails as `publish` does. */
export function rollBack(key: ConfigKey, historyId: string, replacedMd5: string | undefined) {
  return operator("rollback", { ...key, historyId: Number(historyId), casMd5: replacedMd5 || ABSENT });
}

export const deleteConfig = (key: ConfigKey) => v3("DELETE", CONFIG, inV3(key));
export const deleteConfigs = (ids: string[]) => v3("DELETE", `${CONFIG}/batch`, { ids: ids.join() });
export const stopRelease = (key: ConfigKey, release: string) => operator("stopRelease", { ...key, release });
export const promoteRelease = (key: ConfigKey, release: string) => operator("promoteRelease", { ...key, release });

export const exportConfigs = async (params: Params) => (await send("GET", `nacos/v3/${CONFIG}/export`, params)).blob();

/** These routes report a failure with HTTP 200. */
async function transfer(path: string, params: Params, body: FormData | Blob): Promise<Transfer> {
  type Answer = { code: number; message: string; data: Transfer };
  const { code, message, data } = await json<Answer>("POST", `nacos/v3/${CONFIG}/${path}`, params, body);
  if (code !== 0 && !data.unrecognizedData) throw new CallError("refused", message);
  return data;
}

export function importConfigs(namespaceId: string, policy: string, archive: Blob) {
  const form = new FormData();
  form.set("file", archive);
  return transfer("import", { namespaceId, policy }, form);
}

export function cloneConfigs(namespaceId: string, policy: string, ids: string[]) {
  const items = JSON.stringify(ids.map((configId) => ({ configId })));
  return transfer("clone", { namespaceId, policy }, new Blob([items], { type: "application/json" }));
}
