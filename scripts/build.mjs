// Bundles the workspace's packages into dist/. Libraries stay outside, as the root package's dependencies.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { muster: "packages/cli/src/main.ts", "sqlite-worker": "packages/store/src/sql/sqlite-worker.js" },
  outdir: "dist",
  bundle: true,
  // In one file, every library's import would move to the top, and each command would load them all.
  splitting: true,
  chunkNames: "chunk-[hash]",
  platform: "node",
  target: "node20",
  format: "esm",
  external: Object.keys(dependencies),
  metafile: true,
  logLevel: "warning",
});

for (const name of readdirSync(join(root, "dist"))) {
  const stale = name.startsWith("chunk-") && !metafile.outputs[`dist/${name}`];
  if (stale) rmSync(join(root, "dist", name), { force: true });
}
