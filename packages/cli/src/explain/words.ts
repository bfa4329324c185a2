// What `explain` and `drain` both say.
import { joinHostPort } from "@muster/protocol/address";
import type { AnswerOf } from "@muster/protocol/operator-api";
import { formatTable } from "../output.ts";

const SUBSCRIBERS_SHOWN_MAX = 50;

/** Port 0 stands for none. */
export function addressOf({ ip, port }: { ip: string; port: number }): string {
  return port === 0 ? ip : joinHostPort(ip, port);
}

/** A service's name, with its group and namespace unless they are the default ones and not what `differs`. */
export function nameOf(
  { namespace, group, service }: { namespace: string; group: string; service: string },
  differs?: string,
): string {
  const name = group === "DEFAULT_GROUP" && differs !== "group" ? service : `${group}@@${service}`;
  return namespace === "public" && differs !== "namespace" ? name : `${name} in namespace ${namespace}`;
}

export function subscriberTable(subscribers: AnswerOf<"subscribers">["subscribers"]): string {
  const rows = subscribers
    .slice(0, SUBSCRIBERS_SHOWN_MAX)
    .map((one) => [addressOf(one), one.state, one.app, one.agent, one.ip && (one.clusters || "all"), one.member]);
  const more = subscribers.length - rows.length;
  const table = formatTable(["SUBSCRIBER", "STATE", "APP", "SDK", "CLUSTERS", "NODE"], rows);
  return more > 0 ? `${table}\nand ${more} more, which --json lists` : table;
}
