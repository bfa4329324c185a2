// Has the release write the same contents into each database, and keeps them as SQL, with its dump and its answers.
import { deepStrictEqual } from "node:assert/strict";
import { renameSync, writeFileSync } from "node:fs";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { startCluster } from "../../harness/cluster.ts";
import { callerAt, logIn, WITH_AUTH } from "../admin.ts";
import { RELEASE, RELEASE_NAME } from "../builds.ts";
import { fixtureOf } from "../fixtures.ts";
import { type Answers, readContents, WRITES } from "./contents.ts";
import { DATABASES, type DatabaseKind } from "./databases.ts";
import { runMigrate, startSource } from "./ledger.ts";

/** The file `store.json`. */
export interface StoreFixture {
  writtenAtMs: number;
  /** The `--from` of the run of `migrate` that wrote the ledger. */
  source: string;
  /** A login of the admin, signed with the key in that database. */
  tokens: Record<string, string>;
  answers: Answers;
}

const STEP_MS = 1_000;
const STEPPED_CLOCK = new URL("stepped-clock.mjs", import.meta.url);

async function write(kind: DatabaseKind, startMs: number, source: { address: string }) {
  const backend = await kind.start();
  try {
    const { url } = await backend.createDatabase();
    await using cluster = await startCluster({ size: 0, command: RELEASE.command, args: [...WITH_AUTH, "--db", url] });
    const node = await cluster.addNode({
      env: ({ dataDir }) => ({ NODE_OPTIONS: `--import=${STEPPED_CLOCK}`, CLOCK_FILE: `${dataDir}.now`, TZ: "UTC" }),
    });
    // Each write has a time of its own, which is the same in every database, so one set of answers fits them all.
    function setClock(step: number): void {
      writeFileSync(`${node.dataDir}.next`, String(startMs + step * STEP_MS));
      renameSync(`${node.dataDir}.next`, `${node.dataDir}.now`);
    }
    setClock(0);
    await node.start();
    const token = await logIn(node);
    const call = callerAt(node, token);
    for (const [step, [route, fields]] of WRITES.entries()) {
      setClock(step + 1);
      await call(route, fields);
    }
    const { status, stdout, stderr } = await runMigrate(RELEASE, source, node);
    if (status !== 0) throw new Error(`migrate failed: ${stdout}${stderr}`);
    const answers = await readContents(call);
    await node.kill("SIGTERM");
    await kind.save(url, fixtureOf(RELEASE_NAME, `${kind.name}.sql`));
    if (kind.name === "sqlite") await cp(join(node.dataDir, "dump"), fixtureOf(RELEASE_NAME, "dump"));
    return { token, answers };
  } finally {
    await backend.stop();
  }
}

export async function writeDatabases(): Promise<void> {
  await using source = await startSource(RELEASE, 1);
  const fixture: StoreFixture = { writtenAtMs: Date.now(), source: source.address, tokens: {}, answers: {} };
  for (const [at, kind] of Object.values(DATABASES).entries()) {
    const { token, answers } = await write(kind, fixture.writtenAtMs, source);
    if (at > 0) deepStrictEqual(answers, fixture.answers);
    fixture.answers = answers;
    fixture.tokens[kind.name] = token;
  }
  await writeFile(fixtureOf(RELEASE_NAME, "store.json"), `${JSON.stringify(fixture, null, 1)}\n`);
}
