import { addressKey, hostAndPort, type Node, type ServiceKey } from "@muster/core";
import type { Document, Documents } from "@muster/store";
import { recordEnd } from "./overrides.ts";
import type { StoredNaming } from "./stored.ts";

const INTERVAL_MS = 5_000;
const UNUSED_MS = 60_000;

/** Deletes overrides whose instance has been absent for a minute, and the settings of services empty for as long. */
export function startUpkeep(node: Node, { store, overrides, services }: StoredNaming): void {
  const { clock, index, membership, self, vitals } = node;
  /** A document that is written again is another object, and so starts afresh. */
  let unusedSinceMs = new Map<Document<unknown>, number>();

  async function sweep(): Promise<void> {
    const earlier = unusedSinceMs;
    unusedSinceMs = new Map();
    // An instance may be missing here only because this node cannot hear its owner.
    if (!store.isLoaded() || !vitals.seesWholeCluster()) return;
    const due: (() => Promise<unknown>)[] = [];

    function consider<Value>(
      kind: Documents<Value>,
      document: Document<Value>,
      tag: string,
      isUsed: () => boolean,
      ended = () => {},
    ) {
      if (membership.responsibleFor(tag) !== self.member || isUsed()) return;
      const sinceMs = earlier.get(document) ?? clock.nowMs();
      unusedSinceMs.set(document, sinceMs);
      if (clock.nowMs() - sinceMs < UNUSED_MS) return;
      due.push(async () => {
        if (!isUsed() && (await kind.delete(document.key, { ifVersion: document.version }))) ended();
      });
    }

    const addresses = new WeakMap<object, Set<string>>();
    function addressesOf(service: ServiceKey): Set<string> {
      const list = index.list(service);
      const keys = addresses.get(list) ?? new Set(list.map(addressKey));
      addresses.set(list, keys);
      return keys;
    }

    for (const document of overrides.list()) {
      const { service, address } = document.value;
      const ended = () => recordEnd(node.timeline, document.value, "after a minute without the instance");
      consider(overrides, document, hostAndPort(address), () => addressesOf(service).has(addressKey(address)), ended);
    }
    for (const document of services.list()) {
      if (document.value.keepWhenEmpty) continue;
      consider(services, document, document.key, () => index.list(document.key).length > 0);
    }
    for (const remove of due) await remove();
  }

  function schedule(): void {
    // A failure is a database outage, which the store logs, or a newer write. The next sweep sees to either.
    clock.after(INTERVAL_MS, () => sweep().then(schedule, schedule));
  }
  schedule();
}
