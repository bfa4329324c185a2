import { setTimeout as sleep } from "node:timers/promises";
import { documents, UnusableStore } from "@muster/store";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { TestDatabase } from "./backend.ts";
import { ACTOR, key, openLocalNode } from "./local-node.ts";

const POLL_MS = 1_000;
const UPKEEP_MS = 600_000;
const count = async (db: TestDatabase, table: string) =>
  Number((await db.run(`select count(*) as n from ${table}`))[0]?.n);

/** The schema, the change log and the cache, on any database. */
export function storeSuite(createDatabase: () => Promise<TestDatabase>): void {
  describe("the store", () => {
    test("three nodes that start at once on an empty database make one store", async () => {
      const db = await createDatabase();
      const nodes = await Promise.all([1, 2, 3].map(() => openLocalNode(db.url)));
      const ids = nodes.map(({ store }) => store.outage() ?? store.id());
      await Promise.all(nodes.map((node) => node[Symbol.asyncDispose]()));
      const stored = (await db.run("select store_id from muster_store")).map((row) => String(row.store_id));
      expect(ids).toEqual([stored, stored, stored].flat());
    });

    test("a newer schema is refused and left as it is", async () => {
      const db = await createDatabase();
      await using running = await openLocalNode(db.url);
      await running.publish("x", "1");
      await db.run("update muster_store set schema_version = 99");
      await db.run("drop table muster_history");
      const before = await db.run("select * from muster_store");
      await expect(openLocalNode(db.url)).rejects.toSatisfy(
        (e) => e instanceof UnusableStore && /schema 99/.test(e.message),
      );
      await expect(running.publish("x", "2")).rejects.toThrow("schema 99");
      expect(running.read("x")).toBe("1");
      expect(await db.run("select * from muster_store")).toEqual(before);
      await expect(count(db, "muster_history")).rejects.toThrow();
    });

    test("documents have versions, conditions and events, and racing updates lose nothing", async () => {
      const { url } = await createDatabase();
      await using a = await openLocalNode(url);
      await using b = await openLocalNode(url);
      const [onA, onB] = [documents(a.store, "counter", z.number()), documents(b.store, "counter", z.number())];
      const heard: unknown[] = [];
      onB.onChange((name, after, before) => heard.push([name, before?.value, after?.value]));
      const { version } = await onA.put("n", 0, { ifVersion: 0 });
      await expect(onB.put("n", 5, { ifVersion: 0 })).rejects.toMatchObject({ code: "conflict" });
      await b.fire(POLL_MS);
      expect([onB.list(), heard]).toEqual([[{ key: "n", version, value: 0 }], [["n", undefined, 0]]]);

      const add = (at: number) =>
        (at % 2 ? a : b).store.write(async (tx) => {
          const counters = (at % 2 ? onA : onB).within(tx);
          counters.put("n", ((await counters.get("n"))?.value ?? 0) + 1);
        });
      await Promise.all(Array.from({ length: 20 }, (_, at) => add(at)));
      await expect(onA.delete("n", { ifVersion: version })).rejects.toMatchObject({ code: "conflict" });
      await onB.put("n ", 7);
      expect([onB.get("n")?.value, await onB.delete("n"), onB.get("n")]).toEqual([20, true, undefined]);
      await expect(onB.put("\0", 1)).rejects.toMatchObject({ code: "invalid_argument" });
    });

    test("a write whose history row cannot be stored leaves nothing", async () => {
      const db = await createDatabase();
      await using a = await openLocalNode(db.url);
      await db.run("drop table muster_history");
      await expect(a.publish("x", "1")).rejects.toMatchObject({ code: "unavailable" });
      expect([await count(db, "muster_entries"), await count(db, "muster_changes")]).toEqual([0, 1]);
    });

    test("a node reloads everything after a restore, even if the log has grown as long again", async () => {
      const db = await createDatabase();
      await using a = await openLocalNode(db.url);
      await a.publish("kept", "1");
      await a.publish("changed", "1");
      const restore = await db.backUp();
      await a.publish("changed", "2");
      await a.publish("lost", "1");
      await restore();
      await using b = await openLocalNode(db.url);
      await b.publish("later", "1");
      await b.publish("later", "2");
      a.changes.length = 0;
      await a.fire(POLL_MS);
      expect(["kept", "changed", "lost", "later"].map((name) => a.read(name))).toEqual(["1", "1", undefined, "2"]);
      expect(a.changes.sort()).toEqual(["changed  updated", "later  created", "lost  deleted"]);
    });

    test("a database that was emptied under a running node does not read as everything deleted", async () => {
      const db = await createDatabase();
      await using a = await openLocalNode(db.url);
      await a.publish("x", "1");
      for (const table of ["store", "entries", "changes", "history"]) await db.run(`drop table muster_${table}`);
      await a.fire(POLL_MS);
      await using fresh = await openLocalNode(db.url);
      await a.fire(POLL_MS);
      await expect(a.publish("x", "2")).rejects.toThrow(`now holds store ${fresh.store.id()}`);
      expect(a.read("x")).toBe("1");
    });

    test("the periodic check repairs a damaged cache", async () => {
      const db = await createDatabase();
      await using a = await openLocalNode(db.url);
      for (const name of ["rotten", "gone", "sound"]) await a.publish(name, "good");
      a.store.get("config", "public/G/rotten")?.content.write("evil");
      await db.run("delete from muster_entries where name = 'public/G/gone'");
      await a.fire(POLL_MS);
      expect([a.read("rotten"), a.read("gone")]).toEqual(["evil", "good"]);
      await a.fire(UPKEEP_MS);
      expect([a.read("rotten"), a.read("gone"), a.read("sound")]).toEqual(["good", undefined, "good"]);
    });

    test("old history and log rows expire, and a node that lagged behind them catches up", async () => {
      const db = await createDatabase();
      await using a = await openLocalNode(db.url, { historyDays: 2 });
      await a.publish("x", "1");
      await using lagging = await openLocalNode(db.url);
      await a.config.remove(key("x"), ACTOR);
      await db.run(`update muster_history set at_ms = at_ms - 86400000 * (5 - 2 * seq)`);
      await a.store.write((tx) => {
        for (let at = 0; at < 10_100; at++) tx.put("filler", `${at % 2 ? "a" : "B"}${at % 1_200}`, "0");
      });
      await a.fire(UPKEEP_MS);
      expect((await a.config.history(key("x"), { pageNo: 1, pageSize: 9 })).items).toMatchObject([
        { operation: "delete" },
      ]);
      expect(await count(db, "muster_changes")).toBe(10_001);
      await lagging.fire(POLL_MS);
      expect([lagging.read("x"), lagging.store.entries("filler").size]).toEqual([undefined, 1_200]);
    });

    test.concurrent("a write that waits 5 s for a lock fails clearly, and reloads go on meanwhile", async () => {
      const db = await createDatabase();
      await using a = await openLocalNode(db.url);
      await db.run("begin");
      await db.run("update muster_store set last_seq = last_seq");
      const refused = a.publish("x", "1").catch((error) => error.message);
      expect(await Promise.race([refused, a.store.catchUp().then(() => "reloaded")])).toBe("reloaded");
      expect(await refused).toBe("The database stayed locked for 5 s.");
      await db.run("rollback");
      await a.publish("x", "2");
    });

    test.concurrent("a node that stalls inside a transaction loses it, and the others write on", async () => {
      const { url } = await createDatabase();
      await using a = await openLocalNode(url);
      await using b = await openLocalNode(url);
      const stalled = a.store.write(async (tx) => {
        tx.put("note", "late", "1");
        // Halfway, so that B's own 5 s outlast A's.
        await sleep(2_500);
        await b.publish("x", "1");
      });
      await expect(stalled).rejects.toMatchObject({ code: "unavailable" });
      await a.publish("y", "1");
      expect([a.read("x"), a.store.get("note", "late")]).toEqual(["1", undefined]);
    });
  });
}
