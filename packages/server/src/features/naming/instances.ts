import { addressKey, type Instance, type Node, type ServiceKey } from "@muster/core";
import type { AnswerOf } from "@muster/protocol/operator-api";

/** A service's list, with who holds each instance. */
export function instanceViews(
  { index, directory, records }: Node,
  key: ServiceKey,
  isWanted: (instance: Instance) => boolean = () => true,
): AnswerOf<"instances">["instances"] {
  const list = directory.instances(key).filter(isWanted);
  const holders = records.holdersOf(key, isWanted);
  const overrides = index.stored(key)?.overrides;
  return list.map((instance) => {
    const { ip, port, cluster, weight, healthy, enabled } = instance;
    const holder = instance.persistent ? undefined : holders.get(addressKey(instance));
    return {
      ...{ ip, port, cluster, weight, healthy, enabled },
      kind: holder?.kind ?? "persistent",
      owner: holder?.member,
      orphan: holder?.orphan ?? false,
      overridden: overrides?.has(addressKey(instance)) ?? false,
      metadata: JSON.parse(instance.metadata),
    };
  });
}
