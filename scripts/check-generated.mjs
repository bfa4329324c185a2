// Fails if generating code from proto/ would change any file. It leaves the work tree as it is.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const GENERATED = "packages/protocol/src/gen";
const root = fileURLToPath(new URL("..", import.meta.url));

function readGenerated(base) {
  const folder = join(base, GENERATED);
  const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return new Map(names.map((name) => [name, readFileSync(join(folder, name), "utf8")]));
}

function findProblem(scratch) {
  const { status } = spawnSync(`npm run --silent generate -- --output "${scratch}"`, {
    cwd: root,
    shell: true,
    stdio: "inherit",
  });
  if (status !== 0) return "Code generation failed.";
  const [fresh, held] = [scratch, root].map(readGenerated);
  const stale = [...new Set([...fresh.keys(), ...held.keys()])].filter((name) => fresh.get(name) !== held.get(name));
  if (stale.length > 0) return `Out of date in ${GENERATED}: ${stale.join(", ")}. Run "npm run generate" and commit.`;
}

const scratch = mkdtempSync(join(tmpdir(), "muster-generated-"));
try {
  const problem = findProblem(scratch);
  if (problem) process.exitCode = 1;
  console.log(problem ?? "The generated code is current.");
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
