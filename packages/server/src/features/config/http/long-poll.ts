import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "@muster/core";
import type { ListenContext, WireConfigKey } from "@muster/protocol";
import type { FastifyReply, FastifyRequest } from "fastify";
import { header, rawParams } from "../../../ports/http/call.ts";
import { LISTENS_PER_CLIENT_MAX, type Listener, type Listeners } from "../listeners.ts";
import type { Reader } from "../model.ts";
import { readListenContexts } from "../requests.ts";
import { readerOf } from "./params.ts";

export type LongPolls = ReturnType<typeof createLongPolls>;

/** Room for the most records, with the longest names. */
export const POLL_LIMIT = { bodyLimit: 8 * 1024 * 1024 };
export const NO_CACHE = {
  "cache-control": "no-cache,no-store",
  pragma: "no-cache",
  expires: new Date(0).toUTCString(),
};

const HOLD_MIN_MS = 10_000;
const HOLD_MAX_MS = 120_000;
/** The answer must arrive before the client's own time-out. */
const HOLD_MARGIN_MS = 500;
/** The npm SDK repeats a failed poll with no pause of its own. */
const REFUSAL_DELAY_MS = 1_000;
const FIELD = "\x02";
const RECORD = "\x01";

const invalid = (cause: string) => new ApiError("invalid_argument", `invalid probeModify: ${cause}`);

function decodeAgain(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid("Listening-Configs has a broken percent escape");
  }
}

/** Records are `dataId␂group␂md5␁` or `dataId␂group␂md5␂tenant␁`, and some clients encode them twice. */
function readProbe(request: FastifyRequest): ListenContext[] {
  const text = decodeAgain(rawParams(request)["Listening-Configs"] ?? "");
  const records = text.split(RECORD, LISTENS_PER_CLIENT_MAX + 2).slice(0, -1);
  if (records.length === 0) throw invalid("Listening-Configs holds no record");
  if (records.length > LISTENS_PER_CLIENT_MAX) throw invalid(`the limit is ${LISTENS_PER_CLIENT_MAX} records`);
  const entries = records.map((record, at) => {
    const [dataId, group, md5, tenant, extra] = record.split(FIELD, 5);
    if (md5 === undefined || extra !== undefined) throw invalid(`record ${at + 1} must have three or four fields`);
    return { dataId, group, md5, tenant };
  });
  return readListenContexts(entries, request.access).contexts;
}

function encodeKeys(keys: WireConfigKey[]): string {
  const fields = keys.map(({ dataId, group, tenant }) => (tenant ? [dataId, group, tenant] : [dataId, group]));
  return encodeURIComponent(fields.map((one) => one.join(FIELD) + RECORD).join(""));
}

function answer(reply: FastifyReply, changed: WireConfigKey[]): void {
  reply.send(changed.length > 0 ? `${encodeKeys(changed)}\n` : "");
}

/** Holds each poll until one of its configs changes or its time is up. */
export function createLongPolls(listeners: Listeners, pollsMax: number) {
  const held = new Set<() => void>();

  function hold(reply: FastifyReply, contexts: ListenContext[], reader: Reader, holdMs: number): void {
    if (held.size >= pollsMax) {
      throw new ApiError(
        "unavailable",
        `This node holds its limit of ${pollsMax} long polls (--max-polls). Try another.`,
      );
    }
    const { request } = reply;
    const forget = () => {
      clearTimeout(timer);
      held.delete(release);
      listeners.removeAll(listener);
    };
    const release = (changed: WireConfigKey[] = []) => {
      forget();
      answer(reply, changed);
    };
    const listener: Listener = {
      transport: "http",
      ip: reader.ip,
      agent: header(request, "Client-Version") ?? header(request, "User-Agent") ?? "",
      listens: new Map(),
      notify: ({ wire }) => release([wire]),
    };
    listeners.add(listener, contexts, reader);
    const timer = setTimeout(release, holdMs);
    held.add(release);
    request.body = undefined;
    reply.raw.once("close", forget);
  }

  function poll(request: FastifyRequest, reply: FastifyReply): void {
    const contexts = readProbe(request);
    const reader = readerOf(request);
    const changed = listeners.outdated(contexts, reader);
    const timeout = header(request, "Long-Pulling-Timeout");
    reply.headers(NO_CACHE).type("text/plain;charset=UTF-8");
    if (timeout === undefined) {
      reply.header("Probe-Modify-Response", changed.map(({ dataId, group }) => `${dataId}:${group};`).join(""));
      reply.header("Probe-Modify-Response-New", encodeKeys(changed)).send("");
    } else if (!/^\d+$/.test(timeout)) {
      throw new ApiError("invalid_argument", "Header 'Long-Pulling-Timeout' must be a whole number of milliseconds");
    } else if (changed.length > 0 || header(request, "Long-Pulling-Timeout-No-Hangup")?.toLowerCase() === "true") {
      answer(reply, changed);
    } else if (!request.socket.destroyed) {
      hold(reply, contexts, reader, Math.min(HOLD_MAX_MS, Math.max(HOLD_MIN_MS, Number(timeout) - HOLD_MARGIN_MS)));
    }
  }

  return {
    handle(request: FastifyRequest, reply: FastifyReply): void {
      try {
        poll(request, reply);
      } catch (error) {
        if (!(error instanceof ApiError && error.code === "unavailable")) throw error;
        sleep(REFUSAL_DELAY_MS, undefined, { ref: false }).then(() => reply.send(error));
      }
    },

    /** Answers every held poll with "no change". */
    releaseAll(): void {
      for (const release of held) release();
    },
  };
}
