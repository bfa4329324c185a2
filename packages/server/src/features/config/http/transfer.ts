// Export, import and clone, for the v1 and v3 routes. The archive code is loaded on first use.

import { ApiError } from "@muster/core";
import { configNames as rules } from "@muster/protocol";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { ofConfig } from "../../../access/access.ts";
import type { Result } from "../../../nacos/envelope.ts";
import { parse } from "../../../nacos/params.ts";
import { header, type Params, wholeNumber } from "../../../ports/http/call.ts";
import { ArchiveError, checkBatchSize, type Rejected, UNPACKED_BYTES_MAX } from "../archive/limits.ts";
import { type ConfigKey, type Draft, keyText } from "../model.ts";
import type { ConfigService } from "../service.ts";
import {
  type Asked,
  asked,
  type Dialect,
  readActor,
  readConfigsById,
  readNamespace,
  readParam,
  readSearch,
} from "./params.ts";

/** Room for an archive that is not compressed, with its headers. */
export const ARCHIVE_LIMIT = { bodyLimit: UNPACKED_BYTES_MAX + 16 * 1024 * 1024 };
export const FAILURES = {
  noSuchNamespace: 100001,
  metadata: 100002,
  unreadable: 100004,
  empty: 100005,
  noneChosen: 100006,
};

/** Nacos reports these failures with HTTP 200. */
export interface Outcome {
  failure?: Result;
  data: object;
}

const Policy = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["abort", "skip", "overwrite"], "must be ABORT, SKIP or OVERWRITE"))
  .default("abort");

const orSame = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => value || undefined, schema.optional());
/** Under v1's names or v3's. */
const CloneItems = z.array(
  z.preprocess(
    (item) => {
      const { configId, targetDataId, targetGroupName, ...v1 } = Object(item);
      return { cfgId: configId, dataId: targetDataId, group: targetGroupName, ...v1 };
    },
    z.object({ cfgId: wholeNumber, dataId: orSame(rules.dataId), group: orSame(rules.group) }),
  ),
  "must be a JSON list",
);

const rejectedJson = (rejected: Rejected[]) =>
  rejected.length > 0 ? { unrecognizedCount: rejected.length, unrecognizedData: rejected } : {};

const failed = (code: number, message: string, rejected: Rejected[] = []): Outcome => ({
  failure: { code, message },
  data: { succCount: 0, ...rejectedJson(rejected) },
});

function checkTarget(config: ConfigService, namespace: string): Outcome | undefined {
  if (config.namespaces.get(namespace)) return undefined;
  return failed(FAILURES.noSuchNamespace, `There is no namespace ${namespace}. Create it first.`);
}

async function publishAll(ask: Asked, config: ConfigService, drafts: Draft[], rejected: Rejected[]): Promise<Outcome> {
  if (drafts.length === 0) return failed(FAILURES.empty, "There is no config to write.", rejected);
  for (const draft of drafts) ask.request.access.require(ofConfig(draft));
  const result = await config.publishAll(drafts, readParam(ask, "policy", Policy), readActor(ask));
  const named = (keys: ConfigKey[]) =>
    keys.length > 0 ? keys.map(({ dataId, group }) => ({ dataId, group })) : undefined;
  const counts = { succCount: result.published.length, skipCount: result.skipped.length };
  return {
    data: { ...counts, failData: named(result.failed), skipData: named(result.skipped), ...rejectedJson(rejected) },
  };
}

export async function exportConfigs(ask: Asked, config: ConfigService, format: 1 | 2, reply: FastifyReply) {
  const { writeArchive } = await import("../archive/write.ts");
  const archive = writeArchive(readConfigsById(ask, config) ?? config.search(readSearch(ask)).items, format);
  const stamp = new Date().toISOString().replace(/\D/g, "").slice(0, 14);
  reply.type("application/zip").header("content-disposition", `attachment;filename=nacos_config_export_${stamp}.zip`);
  return archive;
}

/** The form's part `file`, and its other parts as parameters. */
async function readUpload(request: FastifyRequest): Promise<{ file: Buffer | undefined; fields: Params }> {
  const headers = { "content-type": header(request, "content-type") ?? "" };
  const body = Buffer.isBuffer(request.body) ? request.body : null;
  const form = await new Response(body, { headers }).formData().catch(() => {
    throw new ApiError(
      "invalid_argument",
      "The body must be multipart/form-data, with the archive in the part 'file'.",
    );
  });
  const file = form.get("file");
  const fields = Object.fromEntries(
    [...form].filter((entry): entry is [string, string] => typeof entry[1] === "string"),
  );
  return { file: file instanceof Blob ? Buffer.from(await file.arrayBuffer()) : undefined, fields };
}

export async function importConfigs(
  request: FastifyRequest,
  dialect: Dialect,
  config: ConfigService,
): Promise<Outcome> {
  const { file, fields } = await readUpload(request);
  const ask = asked(request, dialect, fields);
  const namespace = readNamespace(ask);
  ask.request.access.requireIn(namespace);
  if (!file?.length) return failed(FAILURES.empty, "The form has no archive in its part 'file'.");
  const refusal = checkTarget(config, namespace);
  if (refusal) return refusal;
  const { readArchive } = await import("../archive/read.ts");
  try {
    const { drafts, rejected } = await readArchive(file, namespace);
    return await publishAll(ask, config, drafts, rejected);
  } catch (error) {
    if (error instanceof ArchiveError) return failed(FAILURES[error.kind], error.message);
    throw error;
  }
}

function readJson({ body }: FastifyRequest): unknown {
  try {
    return JSON.parse(Buffer.isBuffer(body) ? body.toString() : "");
  } catch {
    throw new ApiError("invalid_argument", "The body must be a JSON list, sent as application/json.");
  }
}

export async function cloneConfigs(ask: Asked, config: ConfigService): Promise<Outcome> {
  const namespace = readNamespace(ask);
  ask.request.access.requireIn(namespace);
  const items = parse(CloneItems, readJson(ask.request));
  if (items.length === 0) return failed(FAILURES.noneChosen, "The list names no config to clone.");
  const refusal = checkTarget(config, namespace);
  if (refusal) return refusal;
  const ids = items.map(({ cfgId }) => cfgId).join();
  const sources = new Map(
    readConfigsById({ ...ask, params: { ids } }, config, "read")?.map((source) => [source.id, source]),
  );
  checkBatchSize(items.flatMap(({ cfgId }) => sources.get(cfgId) ?? []));

  const drafts = new Map<string, Draft>();
  const rejected: Rejected[] = [];
  for (const item of items) {
    const source = sources.get(item.cfgId);
    if (!source) {
      rejected.push({ itemName: String(item.cfgId), reason: "No config has this id." });
      continue;
    }
    const { content, type, appName, description, tags, use, effect, schema, encryptedDataKey } = source;
    const key = { namespace, group: item.group ?? source.group, dataId: item.dataId ?? source.dataId };
    if (drafts.has(keyText(key))) {
      throw new ApiError("invalid_argument", `Two items would both be cloned to ${keyText(key)}. Rename one.`);
    }
    drafts.set(keyText(key), {
      ...key,
      content,
      type,
      appName,
      description,
      tags,
      use,
      effect,
      schema,
      encryptedDataKey,
    });
  }
  return publishAll(ask, config, [...drafts.values()], rejected);
}
