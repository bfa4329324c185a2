import { type Node, type ServiceKey, serviceName } from "@muster/core";
import type { AnswerOf, ParamsOf } from "@muster/protocol/operator-api";
import { type Access, type Caller, ofService } from "../../access/access.ts";
import { forEachInSlices } from "../../lib/slices.ts";

const VIEWS_MAX = 16;
const TOUCHED_MAX = 200_000;
/** Up to here, moving the array's tail for each key beats one pass over it all. */
const SPLICES_MAX = 200;
const FORGET_AFTER_MS = 60_000;

/** The sorted keys that one caller's search finds. A change of permissions makes a new `Caller`. */
interface View {
  caller: Caller;
  query: string;
  shows(key: ServiceKey): boolean;
  keys: ServiceKey[];
}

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

function mended(keys: ServiceKey[], added: ServiceKey[], removed: ServiceKey[]): ServiceKey[] {
  if (added.length + removed.length > SPLICES_MAX) {
    const gone = new Set(removed);
    // The sort finds the long run that is in order, and only merges the rest into it.
    return keys
      .filter((key) => !gone.has(key))
      .concat(added)
      .sort();
  }
  for (const key of removed) keys.splice(lowerBound(keys, key), 1);
  for (const key of added) keys.splice(lowerBound(keys, key), 0, key);
  return keys;
}

/** Pages of services for callers who poll. Only the first call sorts and searches; later ones mend what changed. */
export function createCatalog(node: Node) {
  const { index, directory, clock } = node;
  let all: ServiceKey[] | undefined;
  /** The most recently used is last. */
  let views: View[] = [];
  const touched = new Set<ServiceKey>();
  let cancelTimer = () => {};

  function forget(): void {
    all = undefined;
    views = [];
    touched.clear();
  }

  index.onChanged((service) => {
    if (all && touched.add(service).size > TOUCHED_MAX) forget();
  });

  function catchUp(): ServiceKey[] {
    const held = all ?? [...index.keys()].sort();
    const [added, removed]: [ServiceKey[], ServiceKey[]] = [[], []];
    for (const key of touched) {
      const isHeld = held[lowerBound(held, key)] === key;
      if (index.exists(key) !== isHeld) (isHeld ? removed : added).push(key);
    }
    touched.clear();
    for (const view of views) view.keys = mended(view.keys, added.filter(view.shows), removed.filter(view.shows));
    all = mended(held, added, removed);
    return all;
  }

  function find({ namespace, group, search }: ParamsOf<"services">, access: Access): ServiceKey[] {
    const keys = catchUp();
    const { caller } = access;
    const prefix = group === undefined ? `${namespace}##` : `${namespace}##${group}@@`;
    const wanted = search.toLowerCase();
    const shows = (key: ServiceKey) =>
      key.startsWith(prefix) &&
      (!wanted || key.toLowerCase().includes(wanted, namespace.length + "##".length)) &&
      (caller.isAdmin || access.mayRead(ofService(serviceName(key))));
    const query = `${prefix} ${wanted}`;
    const held = views.find((one) => one.caller === caller && one.query === query);
    const view = held ?? { caller, query, shows, keys: keys.filter(shows) };
    views = [...views.filter((one) => one !== view), view].slice(-VIEWS_MAX);
    return view.keys;
  }

  return async (params: ParamsOf<"services">, access: Access): Promise<AnswerOf<"services">> => {
    const { namespace, offset, limit } = params;
    access.requireIn(namespace);
    directory.checkKnowsAll();
    cancelTimer();
    cancelTimer = clock.after(FORGET_AFTER_MS, forget);
    const keys = find(params, access);
    const page: AnswerOf<"services"> = { total: keys.length, services: [] };
    await forEachInSlices(clock, keys.slice(offset, offset + limit), (key) =>
      page.services.push(serviceRow(node, key)),
    );
    return page;
  };
}
