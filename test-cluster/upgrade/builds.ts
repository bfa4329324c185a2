// The two builds that this suite compares: this checkout's, and release 0.1's.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { cp, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const RELEASE_NAME = "0.1";
const RELEASE_COMMIT = "adb91c6d0ef6e4444ef9b16df75540cb8f50e723";
const SOURCES = ["package.json", "package-lock.json", ".npmrc", "tsconfig.json", "packages", "scripts"];
const SQLITE = "node_modules/better-sqlite3";
const SQLITE_BINDING = `${SQLITE}/build/Release/better_sqlite3.node`;

export interface Build {
  /** The folder of its package.json. */
  root: string;
  command: string[];
}

const buildIn = (root: string): Build => ({ root, command: [process.execPath, join(root, "dist/muster.js")] });

export const CURRENT = buildIn(fileURLToPath(new URL("../..", import.meta.url)));
/** A native binding fits one version of Node, so each version has its own folder. */
export const RELEASE = buildIn(join(CURRENT.root, ".cache", `release-${RELEASE_NAME}-abi${process.versions.modules}`));

/** Resolves with the stdout of a program that succeeds. */
export async function run(cwd: string, file: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(file, args, { cwd })).stdout;
}

interface Libraries {
  client: typeof import("@muster/client");
  dubbo: typeof import("@muster/dubbo");
}

/** Loads a built library as an application does, through the package's `exports`. */
export function libraryOf<Name extends keyof Libraries>({ root }: Build, name: Name): Libraries[Name] {
  return createRequire(join(root, "package.json"))(`muster-registry/${name}`);
}

/** Compiling takes minutes, so this checkout's binding is reused for as long as it is of the same version. */
async function addSqliteBinding(folder: string): Promise<void> {
  const versionIn = (root: string) => JSON.parse(readFileSync(join(root, SQLITE, "package.json"), "utf8")).version;
  const binding = join(CURRENT.root, SQLITE_BINDING);
  if (existsSync(binding) && versionIn(CURRENT.root) === versionIn(folder))
    await cp(binding, join(folder, SQLITE_BINDING));
  else await run(folder, "npm", "rebuild", "better-sqlite3");
}

/** Builds the release from Git, with the dependencies of its own lock file, unless that has been done. */
export async function buildRelease(): Promise<void> {
  if (existsSync(RELEASE.root)) return;
  await mkdir(dirname(RELEASE.root), { recursive: true });
  // The rename keeps a build that was broken off from being used.
  const draft = await mkdtemp(`${RELEASE.root}.draft-`);
  try {
    const archive = join(draft, "sources.tar");
    await run(CURRENT.root, "git", "archive", "--output", archive, RELEASE_COMMIT, ...SOURCES).catch((cause) => {
      throw new Error(`Git cannot find release ${RELEASE_NAME}. In a shallow clone, run: git fetch --unshallow`, {
        cause,
      });
    });
    await run(draft, "tar", "-xf", archive);
    await run(draft, "npm", "ci", "--ignore-scripts", "--include=dev", "--prefer-offline", "--no-audit", "--no-fund");
    await addSqliteBinding(draft);
    await run(draft, process.execPath, "scripts/prepare.mjs");
    await rename(draft, RELEASE.root);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
