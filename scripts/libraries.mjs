// Builds the packages that applications import. Each is one CommonJS file with an ES module in front of it, so that
// a process that both imports and requires it still has one copy of each class.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const require = createRequire(import.meta.url);
/** @param {string} name */
const entryOf = (name) => join(root, "packages", name, "src/index.ts");

/** @param {string} path @param {string} text */
function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** @type {import("esbuild").Plugin} */
const shareClient = {
  name: "share-client",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^@muster\/client$/ }, () => ({ path: "./client.cjs", external: true })),
};

/** @param {string} name @param {string} outdir @param {string[]} dependencies */
async function bundle(name, outdir, dependencies) {
  /** @type {import("esbuild").BuildOptions} */
  const options = {
    absWorkingDir: root,
    entryPoints: [entryOf(name)],
    outfile: join(outdir, `${name}.cjs`),
    bundle: true,
    platform: "node",
    target: "node20",
    external: dependencies,
    supported: { "dynamic-import": false },
    plugins: [shareClient],
    logLevel: "warning",
  };
  /** @param {import("esbuild").BuildOptions} more */
  async function outputOf(more) {
    const [output] = Object.values((await build({ ...options, ...more, metafile: true })).metafile.outputs);
    if (!output) throw new Error(`esbuild wrote nothing for ${name}.`);
    return output;
  }
  const { inputs, imports } = await outputOf({ format: "cjs" });
  /** @param {string} path */
  const isDeclared = (path) => /^(node:|\.)/.test(path) || dependencies.some((one) => `${path}/`.startsWith(`${one}/`));
  const undeclared = [
    ...Object.keys(inputs).filter((path) => path.includes("node_modules/")),
    ...imports.map(({ path }) => path).filter((path) => !isDeclared(path)),
  ];
  if (undeclared.length > 0) throw new Error(`${name} uses ${undeclared[0]}, which is not among its dependencies.`);
  // esbuild names the exports only of an ES module.
  const { exports } = await outputOf({ format: "esm", write: false });
  write(join(outdir, `${name}.mjs`), `export { ${exports.join(", ")} } from "./${name}.cjs";\n`);
}

/**
 * Copies the declarations that `file` leads to, and so leaves out those of private modules.
 * @param {string} from @param {string} to @param {string} file
 */
function copyDeclarations(from, to, file) {
  if (existsSync(join(to, file))) return;
  /** @type {string[]} */
  const reached = [];
  const text = readFileSync(join(from, file), "utf8")
    .replaceAll('"@muster/client"', `"${posix.relative(posix.dirname(file), "client/src/index.ts")}"`)
    .replace(/"(\.[^"]*)\.ts"/g, (_, path) => {
      reached.push(posix.join(posix.dirname(file), `${path}.d.ts`));
      return `"${path}.js"`;
    });
  write(join(to, file), text);
  for (const next of reached) copyDeclarations(from, to, next);
}

/** @param {string[]} names @param {string} outdir */
function declare(names, outdir) {
  const scratch = mkdtempSync(join(tmpdir(), "muster-types-"));
  try {
    const compilerOptions = {
      noEmit: false,
      noCheck: true,
      declaration: true,
      emitDeclarationOnly: true,
      rootDir: join(root, "packages"),
      outDir: scratch,
      typeRoots: [join(root, "node_modules/@types")],
    };
    const config = { extends: join(root, "tsconfig.json"), compilerOptions, include: [], files: names.map(entryOf) };
    write(join(scratch, "tsconfig.json"), JSON.stringify(config));
    const tsc = join(dirname(require.resolve("@typescript/native/package.json")), "bin/tsc");
    execFileSync(process.execPath, [tsc, "--project", scratch], { stdio: ["ignore", 2, 2] });
    write(join(outdir, "types/package.json"), '{ "type": "commonjs" }\n');
    for (const name of names) {
      copyDeclarations(scratch, join(outdir, "types"), `${name}/src/index.d.ts`);
      const libraries = '/// <reference lib="es2022" />\n/// <reference lib="esnext.disposable" />\n';
      write(join(outdir, `${name}.d.cts`), `${libraries}export * from "./types/${name}/src/index.js";\n`);
      write(join(outdir, `${name}.d.mts`), `export * from "./${name}.cjs";\n`);
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/**
 * Builds the named packages into `dist/lib` of the package in `folder`, whose dependencies they may use.
 * @param {string} folder @param {string[]} names
 */
export async function buildLibraries(folder, names) {
  const outdir = join(root, folder, "dist/lib");
  const { dependencies } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
  rmSync(outdir, { recursive: true, force: true });
  await Promise.all(names.map((name) => bundle(name, outdir, Object.keys(dependencies))));
  declare(names, outdir);
}
