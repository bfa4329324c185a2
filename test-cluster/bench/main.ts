// Runs the benchmarks named on the command line, or all of them.
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { configLatency, configPolls, configScale } from "./config.ts";
import { footprint } from "./footprint.ts";
import { pushLatency } from "./push-latency.ts";
import { pushMerging } from "./push-merging.ts";
import type { Figure, Scenario } from "./scenario.ts";

const SCENARIOS: Scenario[] = [footprint, pushLatency, pushMerging, configLatency, configPolls, configScale];

function format({ label, value, unit, target }: Figure): string {
  const figure = `  ${label.padEnd(40)}${value.toFixed(Number.isInteger(value) ? 0 : 1).padStart(9)} ${unit.padEnd(6)}`;
  if (!target) return figure.trimEnd();
  const [bound, met] =
    "atMost" in target
      ? [`≤ ${target.atMost}`, value <= target.atMost]
      : [`≥ ${target.atLeast}`, value >= target.atLeast];
  return `${figure}${`target ${bound}`.padEnd(18)}${met ? "met" : "MISSED"}`;
}

const names = process.argv.slice(2);
const known = SCENARIOS.map(({ name }) => name);
const unknown = names.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark ${JSON.stringify(unknown)}. Choose from: ${known.join(", ")}.`);
  process.exit(2);
}

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`Node ${process.version} on ${process.platform}, ${machine}, load ${loadavg()[0]?.toFixed(1)}`);

for (const { name, description, run } of SCENARIOS) {
  if (names.length > 0 && !names.includes(name)) continue;
  console.log(`\n${name}: ${description}`);
  try {
    for (const figure of await run()) console.log(format(figure));
  } catch (error) {
    console.error("  FAILED:", error);
    process.exitCode = 1;
  }
}
