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
  { clock, connections }: Node,
  session: Session,
  push: AckedPush,
): Promise<boolean> {
  const members = JSON.stringify(push.fields).slice(1, -1);
  const send = (requestId: string) =>
    session.sendIfRoom(encodePayload(push.type, `{${pushFields(requestId, push.module)},${members}}`));
  const isOver = () => session.closing || push.signal?.aborted;
  for (const pauseMs of PAUSES_MS) {
    if (pauseMs > 0 && !isOver()) await pause(clock, pauseMs, push.signal);
    const { connection } = session;
    if (!connection || isOver() || !push.isWanted()) break;
    if (await new Promise((done) => connections.request(connection, ACK_TIMEOUT_MS, send, done))) return true;
  }
  return false;
}
