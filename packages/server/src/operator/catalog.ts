import { type Node, type ServiceKey, serviceName } from "@muster/core";
import type { AnswerOf, ParamsOf } from "@muster/protocol/operator-api";
import { type Access, ofService } from "../access/access.ts";

/** Past this many changed services, nobody is polling, or sorting afresh is as quick. */
const TOUCHED_MAX = 20_000;

/** The first position whose key is not below `key`. */
function lowerBound(keys: readonly string[], key: string): number {
  let [low, high] = [0, keys.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((keys[middle] as string) < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function serviceRow({ index }: Node, key: ServiceKey): AnswerOf<"services">["services"][number] {
  const { namespace, group, name } = serviceName(key);
  const list = index.list(key);
  const row = { namespace, group, service: name, instances: list.length, healthy: 0, disabled: 0 };
  for (const { healthy, enabled } of list) {
    row.healthy += Number(healthy);
    row.disabled += Number(!enabled);
  }
  return row;
}

/** Pages of services for callers who poll. The keys are sorted at the first call, and from then on only mended. */
export function createCatalog(node: Node) {
  const { index, directory, bus } = node;
  let sorted: ServiceKey[] | undefined;
  const touched = new Set<ServiceKey>();

  bus.on("ServiceChanged", ({ service }) => {
    if (!sorted || touched.add(service).size <= TOUCHED_MAX) return;
    sorted = undefined;
    touched.clear();
  });

  function current(): ServiceKey[] {
    const held = sorted ?? [...index.keys()].sort();
    const added: ServiceKey[] = [];
    const removedAt = new Set<number>();
    for (const key of touched) {
      const at = lowerBound(held, key);
      if (index.exists(key) === (held[at] === key)) continue;
      if (held[at] === key) removedAt.add(at);
      else added.push(key);
    }
    touched.clear();
    sorted = removedAt.size > 0 ? held.filter((_, at) => !removedAt.has(at)) : held;
    // The sort finds the long run that is in order, and only merges the rest into it.
    if (added.length > 0) sorted = sorted.concat(added).sort();
    return sorted;
  }

  return ({ namespace, group, search, offset, limit }: ParamsOf<"services">, access: Access): AnswerOf<"services"> => {
    access.requireIn(namespace);
    directory.checkKnowsAll();
    const all = current();
    const prefix = group === undefined ? `${namespace}##` : `${namespace}##${group}@@`;
    // '$' follows '#', and 'A' follows '@'.
    const end = prefix.slice(0, -1) + (group === undefined ? "$" : "A");
    let keys = all.slice(lowerBound(all, prefix), lowerBound(all, end));
    const wanted = search.toLowerCase();
    if (wanted) keys = keys.filter((key) => key.toLowerCase().includes(wanted, namespace.length + 2));
    if (!access.caller.isAdmin) keys = keys.filter((key) => access.mayRead(ofService(serviceName(key))));
    return { total: keys.length, services: keys.slice(offset, offset + limit).map((key) => serviceRow(node, key)) };
  };
}
