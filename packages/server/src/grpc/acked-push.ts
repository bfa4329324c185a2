import { setTimeout as sleep } from "node:timers/promises";
import type { Node } from "@muster/core";
import { encodePayload } from "@muster/protocol";
import { type Module, pushFields, type Session } from "./session.ts";

const ACK_TIMEOUT_MS = 3_000;
/** The pause before each try. SDKs repeat their listens and watches every few minutes, which repairs the rest. */
const PAUSES_MS = [0, 500, 2_000, 4_000, 8_000, 16_000];

export interface AckedPush {
  type: string;
  module: Module;
  fields: object;
  /** Asked before each try. */
  isWanted(): boolean;
}

/**
 * Pushes until the client acknowledges, and tells whether it did. Giving up leaves the connection open: the Go SDK
 * never acknowledges a push for a config that it has stopped listening to.
 */
export async function pushUntilAcked(node: Node, session: Session, push: AckedPush): Promise<boolean> {
  const members = JSON.stringify(push.fields).slice(1, -1);
  for (const pauseMs of PAUSES_MS) {
    if (session.closing) break;
    if (pauseMs > 0) await sleep(pauseMs, undefined, { ref: false });
    if (!push.isWanted()) break;
    const requestId = node.nextRequestId();
    const payload = encodePayload(push.type, `{${pushFields(requestId, push.module)},${members}}`);
    if (await session.request(requestId, payload, ACK_TIMEOUT_MS)) return true;
  }
  return false;
}
