// Builds the console into dist/console/. It is apart from build.mjs, which every suite on real processes runs.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const root = fileURLToPath(new URL("..", import.meta.url));
const folder = join(root, "dist/console");

// In a process of its own: Vite follows and sets NODE_ENV, and `npm start` would keep its memory.
const { status } = spawnSync(process.execPath, [join(root, "node_modules/vite/bin/vite.js"), "build"], {
  cwd: join(root, "packages/console"),
  env: { ...process.env, NODE_ENV: "production" },
  stdio: ["ignore", 2, 2],
});
if (status !== 0) throw new Error("The console could not be built. Vite's message is above.");

// Compressed here, so that a caller with no login cannot make a node do it.
for (const name of readdirSync(join(folder, "assets")).filter((name) => /\.(js|css)$/.test(name))) {
  const path = join(folder, "assets", name);
  writeFileSync(`${path}.gz`, gzipSync(readFileSync(path)));
}
