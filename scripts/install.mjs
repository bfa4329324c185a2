// Installs the dependencies, unless node_modules already holds what the lock file names.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const packagesIn = (lockFile) => JSON.parse(readFileSync(join(root, lockFile), "utf8")).packages;

function isInstalled() {
  // npm writes this record last, so an interrupted first install leaves none.
  const record = "node_modules/.package-lock.json";
  if (!existsSync(join(root, record))) return false;
  const installed = packagesIn(record);
  return Object.entries(packagesIn("package-lock.json"))
    .filter(([path, wanted]) => path.includes("node_modules/") && !wanted.optional)
    .every(([path, wanted]) => installed[path] && installed[path].version === wanted.version);
}

if (!isInstalled()) {
  console.error("Installing dependencies…");
  // The flags undo what the calling npm may pass down, as under NODE_ENV=production or `npm pack --dry-run`.
  // Its stdout stays clean for callers such as `npm pack --json`.
  const command = "npm install --no-save --include=dev --no-dry-run --no-json --no-audit --no-fund";
  const { status } = spawnSync(command, { cwd: root, shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) {
    console.error("The dependencies could not be installed. npm's message is above.");
    process.exit(status ?? 1);
  }
}
