import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { CACHE_DIR, type Command, RECIPES, type Recipe, type Sdk } from "./sdks.ts";

const builds = new Map<Sdk, Promise<string>>();

/** Returns the folder of an SDK's driver, and builds it first if its sources, recipe or tools have changed. */
export function buildDriver(sdk: Sdk): Promise<string> {
  const started = builds.get(sdk) ?? build(sdk, RECIPES[sdk]);
  builds.set(sdk, started);
  return started;
}

async function build(sdk: Sdk, recipe: Recipe): Promise<string> {
  const sources = await readSources(recipe);
  // Without the cache's own path, a build stays valid in a checkout that has moved.
  const inputs = JSON.stringify([sources, recipe.steps, await toolVersions(sdk, recipe)]).replaceAll(CACHE_DIR, "");
  const buildDir = join(CACHE_DIR, `${sdk}-${createHash("sha256").update(inputs).digest("hex").slice(0, 16)}`);
  if (existsSync(buildDir)) return buildDir;

  // The rename keeps a broken-off build, or one that another suite is still making, from being used.
  await mkdir(CACHE_DIR, { recursive: true });
  const draftDir = await mkdtemp(`${buildDir}.draft-`);
  try {
    for (const { name, text } of sources) await writeFile(join(draftDir, name), text);
    for (const step of recipe.steps) await run(step, draftDir, recipe.env);
    await rename(draftDir, buildDir);
  } catch (cause) {
    if (!existsSync(buildDir)) throw new Error(`The ${sdk} driver did not build. ${(cause as Error).message}`);
  } finally {
    await rm(draftDir, { recursive: true, force: true });
  }
  return buildDir;
}

async function readSources(recipe: Recipe) {
  const dir = fileURLToPath(new URL(recipe.source, import.meta.url));
  const entries = await readdir(dir, { withFileTypes: true });
  const names = entries.filter((entry) => entry.isFile()).map((entry) => entry.name);
  return Promise.all(names.sort().map(async (name) => ({ name, text: await readFile(join(dir, name), "utf8") })));
}

async function toolVersions(sdk: Sdk, recipe: Recipe): Promise<string[]> {
  const versions: string[] = [];
  for (const { probe, install } of recipe.tools) {
    try {
      versions.push(await run(probe));
    } catch (cause) {
      throw new Error(`The ${sdk} driver needs ${install}. Install it, or on Debian run .ci/toolchains.`, { cause });
    }
  }
  return versions;
}

async function run([program, ...args]: Command, cwd?: string, env?: Recipe["env"]): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { cwd, env: { ...process.env, ...env } })).stdout;
  } catch (error) {
    // The message holds only stderr, and Maven reports its errors on stdout.
    const { message, stdout = "" } = error as Error & { stdout?: string };
    throw new Error(`${message}\n${stdout}`);
  }
}
