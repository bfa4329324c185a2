import { buildLibraries } from "../../scripts/libraries.mjs";
import { buildRelease } from "./builds.ts";

export async function setup(): Promise<void> {
  await Promise.all([buildRelease(), buildLibraries(".", ["client", "dubbo"])]);
}
