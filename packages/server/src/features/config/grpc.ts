import type { Node } from "@muster/core";
import {
  CONFIG_NOT_FOUND,
  ConfigBatchListenRequest,
  ConfigPublishRequest,
  ConfigQueryRequest,
  ConfigRemoveRequest,
  groupKey,
} from "@muster/protocol";
import { createFuzzyWatch } from "../../nacos/fuzzy-watch.ts";
import { compiledParser, parse } from "../../nacos/params.ts";
import { pushUntilAcked } from "../../ports/grpc/acked-push.ts";
import { type Call, CallFailed, type Handlers, success } from "../../ports/grpc/responses.ts";
import type { Session } from "../../ports/grpc/session.ts";
import type { Listen, Listener, Listeners } from "./listeners.ts";
import type { Config, Reader } from "./model.ts";
import { allowedKey, configWriteOf, readListenContexts, variantToRemove } from "./requests.ts";
import type { ConfigService } from "./service.ts";

const parseQuery = compiledParser(ConfigQueryRequest);

/** A read gives the same object for a config that was read lately, as it is by every listener after a change. */
const queryResponses = new WeakMap<Config, Buffer>();

function queryResponse(found: Config): Buffer {
  let response = queryResponses.get(found);
  if (response) return response;
  const { content, md5, type: contentType, encryptedDataKey, modifiedAtMs: lastModified } = found;
  const beta = found.variant === "beta";
  // There is no `tag`: Go and Python read that field as a boolean.
  const fields = { content, md5, contentType, encryptedDataKey, lastModified, beta, isBeta: beta };
  response = success("ConfigQueryResponse", fields);
  queryResponses.set(found, response);
  return response;
}

/** As in Nacos, a beta release goes by the address that the SDK reports, which a TCP proxy does not hide. */
function readerOf({ session: { client }, headers }: Call): Reader {
  return { ip: client.ip, labelTag: headers["Vipserver-Tag"] || client.labels["app_Vipserver-Tag"] || undefined };
}

function configFuzzyWatch(node: Node, config: ConfigService) {
  const watch = createFuzzyWatch(node, {
    module: "config",
    syncRequest: "ConfigFuzzyWatchSyncRequest",
    changeRequest: "ConfigFuzzyWatchChangeNotifyRequest",
    batchSize: 20,
    list: (namespace) => config.keys(namespace).map(({ group, dataId }) => ({ group, name: dataId })),
    keyOf: (tenant, { group, name }) => groupKey({ tenant, group, dataId: name }),
    syncContext: (key, exists) => ({ groupKey: key, changedType: exists ? "ADD_CONFIG" : "DELETE_CONFIG" }),
    changeFields: (key, exists) => ({ groupKey: key, changeType: exists ? "CONFIG_CHANGED" : "DELETE_CONFIG" }),
  });
  config.events.on("ConfigChanged", ({ key: { namespace, group, dataId }, variant, change }) => {
    if (variant === "" && change !== "updated") watch.changed(namespace, { group, name: dataId }, change === "created");
  });
  return watch;
}

export function configHandlers(node: Node, config: ConfigService, listeners: Listeners): Handlers {
  const bySession = new WeakMap<Session, Listener>();
  /** The listens with a push under way. A later change aborts its retries, and takes its turn after the ack. */
  const pushing = new Map<Listen, AbortController>();

  async function pushChange(session: Session, listen: Listen): Promise<void> {
    if (pushing.has(listen)) return pushing.get(listen)?.abort();
    const round = new AbortController();
    pushing.set(listen, round);
    let tries = 0;
    // A client that has fetched the change needs no retry.
    const isWanted = () =>
      listen.listener.listens.get(groupKey(listen.wire)) === listen &&
      (tries++ === 0 || listen.md5 !== listen.servedMd5);
    const push = { type: "ConfigChangeNotifyRequest", module: "config", fields: listen.wire } as const;
    const acknowledged = await pushUntilAcked(node, session, { ...push, isWanted, signal: round.signal });
    pushing.delete(listen);
    if (round.signal.aborted) void pushChange(session, listen);
    else if (!acknowledged && isWanted()) config.trace("push", listen.key, { connection: session.id, acknowledged });
  }

  function listenerOf(session: Session): Listener {
    const held = bySession.get(session);
    if (held) return held;
    const { ip, version: agent } = session.client;
    const notify = (listen: Listen) => void pushChange(session, listen);
    const listener: Listener = { transport: "grpc", ip, agent, listens: new Map(), notify };
    bySession.set(session, listener);
    session.onClose(() => listeners.removeAll(listener));
    return listener;
  }

  return {
    ConfigQueryRequest: {
      response: "ConfigQueryResponse",
      emptyFields: { lastModified: 0, beta: false, isBeta: false },
      handle(call) {
        const { tag, ...wire } = parseQuery(call.body);
        // If a listen and its query saw different versions, the SDK would repeat them without end.
        const listen = tag ? undefined : bySession.get(call.session)?.listens.get(groupKey(wire));
        const found = config.read(allowedKey(wire, call.access), listen?.reader ?? { ...readerOf(call), tag });
        if (listen) listen.md5 = found?.md5 ?? "";
        if (!found) throw new CallFailed(CONFIG_NOT_FOUND, "config data not exist");
        return queryResponse(found);
      },
    },

    ConfigPublishRequest: {
      response: "ConfigPublishResponse",
      async handle({ body, session, access }) {
        const { content, casMd5, additionMap, ...wire } = parse(ConfigPublishRequest, body);
        const actor = { user: access.caller.name || (additionMap.src_user ?? ""), ip: session.remoteIp };
        await config.publish(configWriteOf(allowedKey(wire, access), content, additionMap, casMd5), actor);
        return "";
      },
    },

    ConfigRemoveRequest: {
      response: "ConfigRemoveResponse",
      async handle({ body, session, access }) {
        const { tag, ...wire } = parse(ConfigRemoveRequest, body);
        const key = allowedKey(wire, access);
        await config.remove(key, { user: access.caller.name, ip: session.remoteIp }, variantToRemove(config, key, tag));
        return "";
      },
    },

    ConfigBatchListenRequest: {
      response: "ConfigChangeBatchListenResponse",
      emptyFields: { changedConfigs: [] },
      handle(call) {
        const request = parse(ConfigBatchListenRequest, call.body);
        const { contexts, problem } = readListenContexts(request.configListenContexts, call.access);
        const listener = listenerOf(call.session);
        if (!request.listen) {
          listeners.remove(listener, contexts);
          return { changedConfigs: [] };
        }
        const reader = readerOf(call);
        listeners.add(listener, contexts, reader);
        const message = problem && `An entry was left out. ${problem}`;
        return { changedConfigs: listeners.outdated(contexts, reader), message };
      },
    },

    ConfigFuzzyWatchRequest: { response: "ConfigFuzzyWatchResponse", handle: configFuzzyWatch(node, config).handle },
  };
}
