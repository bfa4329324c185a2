// npm run simulate -- [--from 1] [--count 10000], or --seed N to replay one run with its trace.
import { parseArgs } from "node:util";
import { runSeed } from "./run-seed.ts";

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { seed: text, from: text, count: text } });
const from = Number(values.seed ?? values.from ?? 1);
const count = values.seed ? 1 : Number(values.count ?? 10_000);
if (!Number.isInteger(from) || !(count >= 1)) throw new Error("--seed, --from and --count take whole numbers.");

let failed = 0;
let slowestMs = 0;
for (let seed = from; seed < from + count; seed++) {
  try {
    slowestMs = Math.max(slowestMs, runSeed(seed, values.seed ? console.log : undefined).agreedAfterMs);
  } catch (error) {
    failed++;
    console.log(values.seed ? error : error.message);
  }
}
console.log(
  `The nodes agreed at most ${slowestMs} ms after the last fault. It took ${Math.round(process.uptime())} s.`,
);
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
