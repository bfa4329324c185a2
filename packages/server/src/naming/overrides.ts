import { setTimeout as sleep } from "node:timers/promises";
import {
  type Address,
  ApiError,
  addressKey,
  DelayTaskEngine,
  type Node,
  type Override,
  type ServiceKey,
} from "@muster/core";
import type { Limits } from "../limits.ts";
import { checkMetadata } from "./instances.ts";
import { overrideKey, type StoredNaming } from "./stored.ts";

export type Overrides = ReturnType<typeof createOverrides>;

/** How long a deregistration waits for the delete of its override, before it succeeds regardless. */
const DELETE_WAIT_MS = 1_000;

/** An override to delete, unless an operator has written it again since. */
interface Ending {
  version: number;
  ended: (() => void)[];
}

/** Operators' changes to instances. They are kept by address, so they outlive connections and nodes. */
export function createOverrides({ index, clock, log }: Node, { store, overrides }: StoredNaming, limits: Limits) {
  const endings = new DelayTaskEngine<string, Ending>(clock, log, {
    // Nobody waits for a retry, so the earlier callers need not be kept.
    merge: (earlier, later) => ({ version: Math.max(earlier.version, later.version), ended: later.ended }),
    run(key, { version, ended }, done) {
      overrides
        .delete(key, { ifVersion: version })
        .then(
          () => done(true),
          (error) => done(error instanceof ApiError && error.code === "conflict"),
        )
        .finally(() => {
          for (const resolve of ended.splice(0)) resolve();
        });
    },
    restMs: () => 0,
    retryMs: { first: 500, max: 5_000 },
  });

  return {
    /** Edits the overrides of several addresses in one transaction. */
    change(service: ServiceKey, addresses: readonly Address[], edit: (override: Override) => Override): Promise<void> {
      return store.write(async (tx) => {
        const documents = overrides.within(tx);
        for (const { ip, port, cluster } of addresses) {
          const address = { ip, port, cluster };
          const key = overrideKey(service, address);
          const override = edit((await documents.get(key))?.value.override ?? { metadata: "{}" });
          checkMetadata(override, limits);
          documents.put(key, { service, address, override });
        }
      });
    },

    /** After an explicit deregistration. It never fails: without the database it ends here now, and elsewhere later. */
    async end(service: ServiceKey, isEnded: (address: Address) => boolean): Promise<void> {
      const deletes: Promise<void>[] = [];
      for (const key of index.get(service)?.stored?.overrides.keys() ?? []) {
        const document = overrides.get(`${service} ${key}`);
        if (!document || !isEnded(document.value.address)) continue;
        index.changeStored(service, (stored) => stored.overrides.delete(addressKey(document.value.address)));
        deletes.push(
          new Promise((resolve) => endings.add(document.key, { version: document.version, ended: [resolve] })),
        );
      }
      if (deletes.length > 0)
        await Promise.race([Promise.all(deletes), sleep(DELETE_WAIT_MS, undefined, { ref: false })]);
    },
  };
}
