// Cleans up after a test process, however it ends: exit handlers do not run on SIGKILL, but its pipes do close.
// Each line of input lists everything that is left to clean up.
import { rmSync } from "node:fs";
import { createInterface } from "node:readline";

let left = { groups: [], folders: [] };
for await (const line of createInterface({ input: process.stdin })) left = JSON.parse(line);

for (const group of left.groups) {
  try {
    process.kill(-group, "SIGKILL");
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ESRCH") process.exitCode = 1;
  }
}
for (const folder of left.folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
