import type { Node } from "@muster/core";
import { groupKey } from "@muster/protocol";
import { pushUntilAcked } from "../../ports/grpc/acked-push.ts";
import type { Session } from "../../ports/grpc/session.ts";
import type { Listen, Listener, Listeners } from "./listeners.ts";
import type { ConfigService } from "./operations.ts";

/**
 * The Go SDK acknowledges a notice that crosses one of its own listens, and then forgets it until its next full listen,
 * minutes later. So a client that has not fetched the change is told again.
 */
const REMIND_AFTER_MS = 3_000;
const REMINDERS_MAX = 2;

/** Makes a listener of each gRPC connection that listens to configs, and pushes it a notice of each change. */
export function createSessionListeners(node: Node, config: ConfigService, listeners: Listeners) {
  const bySession = new WeakMap<Session, Listener>();
  /** The listens with a push under way. A later change aborts its retries, and takes its turn after the ack. */
  const pushing = new Map<Listen, AbortController>();

  async function pushChange(session: Session, listen: Listen, reminders = REMINDERS_MAX): Promise<void> {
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
    else if (acknowledged && reminders > 0) remindLater(session, listen, reminders - 1);
    else if (isWanted()) config.trace("push", listen.key, { connection: session.id, acknowledged });
  }

  function remindLater(session: Session, listen: Listen, reminders: number): void {
    const told = listen.servedMd5;
    node.clock.after(REMIND_AFTER_MS, () => {
      // A later change has its own notice and reminders.
      if (listen.servedMd5 === told && listen.md5 !== told) void pushChange(session, listen, reminders);
    });
  }

  return {
    ifAny: (session: Session): Listener | undefined => bySession.get(session),

    of(session: Session): Listener {
      const held = bySession.get(session);
      if (held) return held;
      const { ip, version: agent } = session.client;
      const notify = (listen: Listen) => void pushChange(session, listen);
      const listener: Listener = { transport: "grpc", ip, agent, listens: new Map(), notify };
      bySession.set(session, listener);
      session.onClose(() => listeners.removeAll(listener));
      return listener;
    },
  };
}
