import { readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const FOLDER = fileURLToPath(new URL("fixtures", import.meta.url));

/** Every release that has left fixtures. Each has a folder of its name. */
export const pinnedReleases = (): string[] => readdirSync(FOLDER).filter((name) => /^\d/.test(name));

export const fixtureOf = (release: string, name = ""): string => join(FOLDER, release, name);
