// A program that was written against the release's declarations of ./client and ./dubbo must still compile.
import { cp, mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createTempFolder } from "../harness/processes.ts";
import { CURRENT, RELEASE, RELEASE_NAME, run } from "./builds.ts";

const words = (text: string) => text.trim().split(/\s+/);

/** Which way each export's values flow. What a program passes or implements must not narrow, and what it gets not widen. */
const EXPORTS = {
  client: {
    passed: words(`ConnectOptions TlsOptions WaitOptions CallOptions WatchOptions ClusterFilter InstanceSettings
      NewInstance PublishOptions ConfigFormat ConfigWatchOptions<Date> Schema<Date> Status`),
    received: words(`Client Registration Instance InstanceList InstanceUpdate NameList NameUpdate Watch<Date,URL>
      InstanceWatch NameWatch Status StatusEvent ClientEvents ConfigClient ConfigText ConfigEvents<Date> ConfigWatch<Date>`),
    functions: ["connect"],
    classes: ["MusterError"],
    openUnions: ["ErrorCode"],
  },
  dubbo: {
    passed: words("RegistryOptions DubboUrlParts Listener Backend BackendFactory RecordList"),
    received: words("Registry BackendContext Listener"),
    functions: ["createRegistry", "matches"],
    classes: ["DubboError", "DubboUrl"],
    openUnions: ["DubboErrorCode"],
  },
};

function checksOf({ passed, received, functions, classes, openUnions }: (typeof EXPORTS)["client"]): string[] {
  const fits = (from: string, to: string) => [`Fits<${from}, ${to}>`, `Fits<Strict<${from}>, Strict<${to}>>`];
  const keepsKeys = (old: string, now: string) => `Fits<Keys<${old}>, Keys<${now}>>`;
  const takes = (old: string, now: string) => [...fits(old, now), keepsKeys(old, now)];
  const gives = (old: string, now: string) => [...fits(now, old), keepsKeys(old, now)];
  return [
    ...passed.flatMap((name) => takes(`Old.${name}`, `Now.${name}`)),
    ...received.flatMap((name) => gives(`Old.${name}`, `Now.${name}`)),
    ...functions.flatMap((name) => gives(`typeof Old.${name}`, `typeof Now.${name}`)),
    ...openUnions.map((name) => `Fits<Old.Released${name}, Now.${name}>`),
    ...classes.flatMap((name) => [
      ...gives(`Old.Released${name}`, `Now.${name}`),
      ...gives(`typeof Old.Released${name}`, `typeof Now.${name}`),
      `Fits<ConstructorParameters<typeof Old.Released${name}>, ConstructorParameters<typeof Now.${name}>>`,
    ]),
  ];
}

/**
 * Copies the release's declarations. A program gets its classes and error codes from the library, which may add to them.
 * So there each becomes `Released…`, to be checked by itself, and the other declarations refer to today's.
 */
async function copyReleased(to: string): Promise<void> {
  await cp(join(RELEASE.root, "dist/lib/types"), to, { recursive: true });
  for (const [library, { classes, openUnions }] of Object.entries(EXPORTS)) {
    const folder = join(to, library, "src");
    const declaration = new RegExp(`^export (declare class|type) (${[...classes, ...openUnions].join("|")}) `, "gm");
    let more = "";
    for (const file of await readdir(folder)) {
      const text = (await readFile(join(folder, file), "utf8")).replace(declaration, (_, kind, name) => {
        more += `export { Released${name} } from "./${file.replace(".d.ts", ".js")}";\n`;
        return `import { ${name} } from "muster-registry/${library}"; export { ${name} }; export ${kind} Released${name} `;
      });
      await writeFile(join(folder, file), text);
    }
    await writeFile(join(folder, "index.d.ts"), more, { flag: "a" });
  }
}

test(`the types of release ${RELEASE_NAME} still hold, by import and by require`, async () => {
  const { path: folder, remove } = createTempFolder();
  onTestFinished(remove);
  await mkdir(join(folder, "node_modules"));
  await symlink(CURRENT.root, join(folder, "node_modules/muster-registry"));
  await copyReleased(join(folder, "released"));
  await cp(new URL("surface/compatible.d.ts", import.meta.url), join(folder, "compatible.d.ts"));

  const programs = new Map<string, string[]>();
  for (const [library, exported] of Object.entries(EXPORTS)) {
    const lines = [
      'import type { Fits, Keys, Strict } from "./compatible.js";',
      `import type * as Old from "./released/${library}/src/index.js";`,
      `import type * as Now from "muster-registry/${library}";`,
      ...checksOf(exported).map((check, at) => `export type Check${at} = ${check};`),
    ];
    for (const file of [`${library}.mts`, `${library}.cts`]) programs.set(file, lines);
  }
  for (const [file, lines] of programs) await writeFile(join(folder, file), lines.join("\n"));
  const typeRoots = [join(CURRENT.root, "node_modules/@types")];
  const compilerOptions = { strict: true, exactOptionalPropertyTypes: true, module: "nodenext", noEmit: true };
  const config = { compilerOptions: { ...compilerOptions, typeRoots, types: ["node"] }, files: [...programs.keys()] };
  await writeFile(join(folder, "tsconfig.json"), JSON.stringify(config));

  const errors = await run(folder, join(CURRENT.root, "node_modules/.bin/tsc")).catch(
    (error) => error.stdout || String(error),
  );
  const withChecks = errors.replace(
    /^(\w+\.[cm]ts)\((\d+),\d+\):/gm,
    (_: string, file: string, line: string) => `${file}: ${programs.get(file)?.[Number(line) - 1]}\n`,
  );
  expect(withChecks).toBe("");
});
