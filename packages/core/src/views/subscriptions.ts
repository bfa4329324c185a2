import type { Connection, Subscription } from "../model/connection.ts";
import type { Instance } from "../model/instance.ts";

/** A subscriber of one service, and what it is known to hold. */
export interface SubscriptionView {
  connection: Connection;
  clusters: string;
  /** The last list that it acknowledged. Unset if it may hold a later one that is no longer in flight. */
  acked: readonly Instance[] | undefined;
  /** The list in the push that awaits its ack. */
  inFlight: readonly Instance[] | undefined;
}

export function viewSubscription({ connection, clusters, acked, inFlight }: Subscription): SubscriptionView {
  return { connection, clusters, acked: acked?.hosts, inFlight: inFlight?.list.hosts };
}
