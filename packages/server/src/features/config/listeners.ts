import { ApiError } from "@muster/core";
import { groupKey, type ListenContext, type WireConfigKey } from "@muster/protocol";
import { type ConfigKey, keyText, type Reader } from "./model.ts";
import type { ConfigService } from "./operations.ts";
import { keyOf } from "./requests.ts";

export const LISTENS_PER_CLIENT_MAX = 10_000;
const LISTENS_MAX = 1_000_000;

/** A gRPC connection or a held long poll. */
export interface Listener {
  readonly transport: "grpc" | "http";
  /** The address by which beta releases choose it. */
  readonly ip: string;
  readonly agent: string;
  /** By group key, in its own spelling: it may listen to one config under both names of the default namespace. */
  readonly listens: Map<string, Listen>;
  /** The version that it would be served has changed. */
  notify(listen: Listen): void;
}

export interface Listen {
  readonly listener: Listener;
  readonly key: ConfigKey;
  /** As the client spelt it. SDKs ignore a notice in any other spelling. */
  readonly wire: WireConfigKey;
  reader: Reader;
  /** Of the version that the client last reported or fetched. */
  md5: string;
  /** Changes are judged against this and not `md5`, since the client may have fetched it on another connection. */
  servedMd5: string;
}

export type Listeners = ReturnType<typeof createListeners>;

/** Who listens to which config on this node. */
export function createListeners(config: ConfigService) {
  const byKey = new Map<string, Set<Listen>>();
  const listeners = new Set<Listener>();
  const stats = { listens: 0, notices: 0 };

  config.events.on("ConfigChanged", ({ key, variant }) => {
    const listens = byKey.get(keyText(key));
    if (!listens) return;
    const told = { grpc: 0, http: 0 };
    for (const listen of listens) {
      const md5 = servedIfKnown(listen);
      if (md5 === listen.servedMd5) continue;
      listen.servedMd5 = md5;
      told[listen.listener.transport]++;
      stats.notices++;
      listen.listener.notify(listen);
    }
    if (told.grpc + told.http > 0) config.trace("push", key, { variant, connections: told.grpc, polls: told.http });
  });

  /** If this node cannot tell, the client is sent to ask, and gets the error. */
  function servedIfKnown({ key, reader }: Listen): string {
    try {
      return config.md5(key, reader);
    } catch {
      return "unknown";
    }
  }

  function checkRoom(listener: Listener, contexts: ListenContext[]): void {
    const added = contexts.filter((context) => !listener.listens.has(groupKey(context))).length;
    if (listener.listens.size + added > LISTENS_PER_CLIENT_MAX) {
      throw new ApiError("limit_exceeded", `One connection may listen to at most ${LISTENS_PER_CLIENT_MAX} configs.`);
    }
    if (stats.listens + added > LISTENS_MAX) {
      throw new ApiError("unavailable", `This node has reached its limit of ${LISTENS_MAX} listens. Try another.`);
    }
  }

  function drop(listen: Listen): void {
    const { listener } = listen;
    const text = keyText(listen.key);
    listener.listens.delete(groupKey(listen.wire));
    if (listener.listens.size === 0) listeners.delete(listener);
    byKey.get(text)?.delete(listen);
    if (byKey.get(text)?.size === 0) byKey.delete(text);
    stats.listens--;
  }

  return {
    stats,

    /** Those of which the client has another version than it would be served. */
    outdated: (contexts: ListenContext[], reader: Reader): WireConfigKey[] =>
      contexts.filter((context) => config.md5(keyOf(context), reader) !== context.md5).map(({ md5: _, ...key }) => key),

    add(listener: Listener, contexts: ListenContext[], reader: Reader): void {
      checkRoom(listener, contexts);
      for (const { md5, ...wire } of contexts) {
        const key = keyOf(wire);
        const state = { reader, md5, servedMd5: config.md5(key, reader) };
        const held = listener.listens.get(groupKey(wire));
        if (held) {
          Object.assign(held, state);
          continue;
        }
        const listen = { listener, key, wire, ...state };
        listener.listens.set(groupKey(wire), listen);
        listeners.add(listener);
        byKey.set(keyText(key), (byKey.get(keyText(key)) ?? new Set<Listen>()).add(listen));
        stats.listens++;
      }
    },

    remove(listener: Listener, keys: WireConfigKey[]): void {
      for (const key of keys) {
        const listen = listener.listens.get(groupKey(key));
        if (listen) drop(listen);
      }
    },

    removeAll(listener: Listener): void {
      for (const listen of listener.listens.values()) drop(listen);
    },

    ofConfig: (key: ConfigKey): Listen[] => [...(byKey.get(keyText(key)) ?? [])],
    ofAddress: (ip: string): Listen[] =>
      [...listeners].filter((listener) => listener.ip === ip).flatMap(({ listens }) => [...listens.values()]),
  };
}
