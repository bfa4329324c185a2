import {
  addressKey,
  type Client,
  type Instance,
  isHidden,
  type Node,
  type Publication,
  type ServiceKey,
} from "@muster/core";
import type { AnswerOf } from "@muster/protocol/operator-api";

interface Holder {
  client: Client;
  publication: Publication;
  orphan: boolean;
}

/** A live record counts before an orphan, and then the latest claim. */
const outranks = (a: Holder, b: Holder) =>
  a.orphan === b.orphan ? a.publication.claimed > b.publication.claimed : b.orphan;

/** A service's list, with who holds each instance. */
export function instanceViews(
  { index, directory }: Node,
  key: ServiceKey,
  isWanted: (instance: Instance) => boolean = () => true,
): AnswerOf<"instances">["instances"] {
  const list = directory.instances(key).filter(isWanted);
  const service = index.get(key);
  if (!service) return [];
  const holders = new Map<string, Holder>();
  for (const [client, publication] of service.publishers) {
    const holder = { client, publication, orphan: publication.orphan || client.owner.lost };
    for (const instance of publication.instances) {
      if (!isWanted(instance) || isHidden(service, client, publication, instance)) continue;
      const held = holders.get(addressKey(instance));
      if (!held || outranks(holder, held)) holders.set(addressKey(instance), holder);
    }
  }
  return list.map((instance) => {
    const { ip, port, cluster, weight, healthy, enabled } = instance;
    const holder = instance.persistent ? undefined : holders.get(addressKey(instance));
    return {
      ...{ ip, port, cluster, weight, healthy, enabled },
      kind: !holder ? "persistent" : holder.client.kind === "heartbeat" ? "heartbeat" : "connection",
      owner: holder?.client.owner.member,
      orphan: holder?.orphan ?? false,
      overridden: service.stored?.overrides.has(addressKey(instance)) ?? false,
      metadata: JSON.parse(instance.metadata),
    };
  });
}
