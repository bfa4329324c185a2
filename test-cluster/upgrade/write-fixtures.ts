// Has the release that builds.ts names write its fixtures. Run it once, when that release is made: `npm run pin`.
import { mkdir, writeFile } from "node:fs/promises";
import { buildRelease, RELEASE, RELEASE_NAME } from "./builds.ts";
import { fixtureOf } from "./fixtures.ts";
import { writeCaches } from "./stored/caches.ts";
import { writeDataFolder } from "./stored/write-data-folder.ts";
import { writeDatabases } from "./stored/write-databases.ts";
import { surfaceOf } from "./surface/facts.ts";

async function writeSurface(): Promise<void> {
  await writeFile(fixtureOf(RELEASE_NAME, "surface.txt"), `${(await surfaceOf(RELEASE)).join("\n")}\n`);
}

const PARTS = { databases: writeDatabases, "data-folder": writeDataFolder, caches: writeCaches, surface: writeSurface };
const asked = process.argv.slice(2);
if (!asked.every((name) => name in PARTS)) throw new Error(`The parts are: ${Object.keys(PARTS).join(", ")}.`);

await buildRelease();
await mkdir(fixtureOf(RELEASE_NAME), { recursive: true });
for (const [name, write] of Object.entries(PARTS)) {
  if (asked.length > 0 && !asked.includes(name)) continue;
  await write();
  console.log(`Wrote ${name}.`);
}
