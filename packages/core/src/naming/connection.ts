import type { Selection, ServiceInfo } from "./directory.ts";
import type { ServiceKey } from "./model.ts";

/** One list on its way to many subscribers. All get the same object, so an adapter encodes it once. */
export interface PushMessage extends ServiceInfo {
  requestId: string;
}

/** How `core` reaches a connected client. An adapter supplies it, and must not call back synchronously. */
export interface Link {
  /** How long its SDK may take to register again after losing this connection, if that is unusually long; else 0. */
  readonly graceMs: number;
  /** The client polls, and pushes are only a faster way. Its adapter ends it; `core` neither probes it nor insists. */
  readonly polls?: true;
  push(message: PushMessage): void;
  /** Sends a `ClientDetectionRequest`. */
  probe(requestId: string): void;
  /** Ends the connection, which `core` has already forgotten. */
  close(reason: string): void;
}

/** A client that holds a TCP connection to this node, or takes its pushes by UDP. Its record, if it has one, has the same id. */
export interface Connection {
  readonly id: string;
  readonly link: Link;
  heardAtMs: number;
  probe: { requestId: string; sentAtMs: number } | undefined;
  /** A tombstone covers one of its instances, which is restamped once it answers a probe. */
  doubted: boolean;
  readonly subscriptions: Map<ServiceKey, Subscription>;
  /** The subscriptions whose push awaits its ack, by request id. */
  readonly unacked: Map<string, Subscription>;
  /** Since when it has been sent pushes and has acked none. */
  stalledSinceMs: number | undefined;
}

/** It has at most one push in flight and a dirty flag, never a queue. */
export interface Subscription {
  readonly connection: Connection;
  readonly service: ServiceKey;
  clusters: string;
  /** The list in its last push. Unset when it must get a push even if nothing has changed. */
  sent: Selection | undefined;
  /** The last list that it acknowledged. Unset once it may hold a later one that is no longer in flight. */
  acked: Selection | undefined;
  inFlight: { requestId: string; sentAtMs: number; list: Selection } | undefined;
  dirty: boolean;
  failures: number;
  cancelTimer: (() => void) | undefined;
}
