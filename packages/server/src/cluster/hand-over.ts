import { setTimeout as sleep } from "node:timers/promises";
import type { Node } from "@muster/core";
import type { GrpcServer } from "../ports/grpc/grpc-server.ts";

const STEP_TIMEOUT_MS = 1_000;
const SPREAD_MS = 5_000;
/** A few clients need no five seconds. */
const SPREAD_PER_CLIENT_MS = 20;
const POLL_MS = 10;

async function until(condition: () => boolean): Promise<void> {
  const deadlineMs = performance.now() + STEP_TIMEOUT_MS;
  while (!condition() && performance.now() < deadlineMs) await sleep(POLL_MS);
}

/** Hands a node's clients over to its peers and says goodbye. No silent peer or client can hold it past 9 s. */
export async function handOver(node: Node, grpc: GrpcServer): Promise<void> {
  let announced = false;
  const heard = () => {
    announced = true;
  };
  grpc.listener.close();
  node.leave(heard);
  await until(() => announced && node.isFlushed());

  // All at once, they would reach the other nodes as one burst of handshakes and registrations.
  const sessions = grpc.sessions();
  const stepMs = Math.min(SPREAD_PER_CLIENT_MS, SPREAD_MS / sessions.length);
  const startedAtMs = performance.now();
  for (const [at, session] of sessions.entries()) {
    const waitMs = startedAtMs + at * stepMs - performance.now();
    if (waitMs >= 1) await sleep(waitMs);
    grpc.dismiss(session, "This node is shutting down.");
  }
  await until(() => grpc.sessions().length === 0 && node.isFlushed());

  announced = false;
  node.stop(heard);
  await until(() => announced);
}
