import type { Clock, Node } from "@muster/core";
import { encodePayload } from "@muster/protocol";
import { type Module, pushFields, type Session } from "./session.ts";

const ACK_TIMEOUT_MS = 3_000;
/** The pause before each try. SDKs repeat their listens and watches every few minutes, which repairs the rest. */
const PAUSES_MS = [0, 500, 2_000, 4_000, 8_000, 16_000];

interface AckedPush {
  type: string;
  module: Module;
  fields: object;
  /** Asked before each try. */
  isWanted(): boolean;
  /** Ends the retries, once the try in flight is over. */
  signal?: AbortSignal;
}

function pause(clock: Clock, delayMs: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    clock.after(delayMs, resolve);
    signal?.addEventListener("abort", () => resolve(), { once: true });
  });
}

/**
 * Pushes until the client acknowledges, and tells whether it did. Giving up leaves the connection open: the Go SDK
 * never acknowledges a push for a config that it has stopped listening to.
 */
export async function pushUntilAcked(
  node: Pick<Node, "clock" | "nextRequestId">,
  session: Session,
  push: AckedPush,
): Promise<boolean> {
  const members = JSON.stringify(push.fields).slice(1, -1);
  const isOver = () => session.closing || push.signal?.aborted;
  for (const pauseMs of PAUSES_MS) {
    if (pauseMs > 0 && !isOver()) await pause(node.clock, pauseMs, push.signal);
    if (isOver() || !push.isWanted()) break;
    const requestId = node.nextRequestId();
    const payload = encodePayload(push.type, `{${pushFields(requestId, push.module)},${members}}`);
    if (await session.request(requestId, payload, ACK_TIMEOUT_MS)) return true;
  }
  return false;
}
