import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, readFile, rename, rm } from "node:fs/promises";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type Build, CACHE_DIR, type Command, RECIPES, type Sdk } from "./sdks.ts";

const builds = new Map<string, Promise<string>>();

export const buildDriver = (sdk: Sdk) => buildProgram(sdk, RECIPES[sdk]);

/** Returns the folder of a program, and builds it first if its sources, recipe or tools have changed. */
export function buildProgram(name: string, recipe: Build): Promise<string> {
  const started = builds.get(name) ?? build(name, recipe);
  builds.set(name, started);
  return started;
}

async function build(name: string, recipe: Build): Promise<string> {
  const sources = await readSources(recipe);
  // Without the cache's own path, a build stays valid in a checkout that has moved.
  const inputs = JSON.stringify([sources, recipe.steps, await toolVersions(name, recipe)]).replaceAll(CACHE_DIR, "");
  const buildDir = join(CACHE_DIR, `${name}-${createHash("sha256").update(inputs).digest("hex").slice(0, 16)}`);
  if (existsSync(buildDir)) return buildDir;

  // The rename keeps a broken-off build, or one that another suite is still making, from being used.
  await mkdir(CACHE_DIR, { recursive: true });
  const draftDir = await mkdtemp(`${buildDir}.draft-`);
  try {
    await cp(sourceDir(recipe), draftDir, { recursive: true });
    for (const step of recipe.steps) await run(step, draftDir, recipe.env);
    await rename(draftDir, buildDir);
  } catch (cause) {
    if (!existsSync(buildDir)) throw new Error(`The ${name} program did not build. ${(cause as Error).message}`);
  } finally {
    await rm(draftDir, { recursive: true, force: true });
  }
  return buildDir;
}

const sourceDir = (recipe: Build) => fileURLToPath(new URL(recipe.source, import.meta.url));

async function readSources(recipe: Build) {
  const dir = sourceDir(recipe);
  const entries = await readdir(dir, { withFileTypes: true, recursive: true });
  const names = entries
    .filter((entry) => entry.isFile())
    .map((entry) => relative(dir, join(entry.parentPath, entry.name)));
  return Promise.all(names.sort().map(async (name) => ({ name, text: await readFile(join(dir, name), "utf8") })));
}

async function toolVersions(name: string, recipe: Build): Promise<string[]> {
  const versions: string[] = [];
  for (const { probe, install } of recipe.tools) {
    try {
      versions.push(await run(probe));
    } catch (cause) {
      throw new Error(
        `The ${name} program needs ${install}. Install it, or on Debian run .ci/toolchains and .ci/framework-tools.`,
        { cause },
      );
    }
  }
  return versions;
}

async function run([program, ...args]: Command, cwd?: string, env?: Build["env"]): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { cwd, env: { ...process.env, ...env } })).stdout;
  } catch (error) {
    // The message holds only stderr, and Maven reports its errors on stdout.
    const { message, stdout = "" } = error as Error & { stdout?: string };
    throw new Error(`${message}\n${stdout}`);
  }
}
