// The load tool's command line. docs/performance.md describes the method.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, release, totalmem } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import type { ClusterNode } from "../harness/cluster.ts";
import { chart } from "./chart.ts";
import { floorTarget, musterTarget } from "./own-targets.ts";
import { named, type PeerFlags, parseServers, peerTargets } from "./peers.ts";
import { isPeer, RESULTS_VERSION, type Results, readResults } from "./results.ts";
import { chooseRows, ROWS } from "./rows/index.ts";
import { runRow } from "./run.ts";
import { markdown, NOT_A_MEASUREMENT, terminalTable } from "./tables.ts";

interface Flags extends PeerFlags {
  only?: string[];
  repeats: number;
  warmUp?: number;
  batch: string;
  nodeFlag?: string[];
  hold?: boolean;
  quick?: boolean;
  json?: string;
}

const wholeNumber = (min: number, max: number) => (text: string) => {
  if (/^\d+$/.test(text.trim()) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
};

async function hold(nodes: ClusterNode[]): Promise<void> {
  console.log(
    `\nHolding ${nodes.map(({ address, pid }) => `${address}@${pid}`)}. Go on with Ctrl-C or: kill -INT ${process.pid}`,
  );
  await once(process, "SIGINT");
}

function describeMachine(): string {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${hardware}, Linux ${release().split("-")[0]}, Node ${process.versions.node}, load ${loadavg()[0]?.toFixed(1)} at the start`;
}

async function run(names: string[], flags: Flags): Promise<void> {
  if (process.platform !== "linux")
    throw new Error("The tool reads CPU time and memory from /proc, so it needs Linux.");
  const { quick = false, only } = flags;
  const rows = chooseRows(names, quick);
  const launch = { nodeFlags: flags.nodeFlag ?? [], beforeStop: flags.hold ? hold : undefined };
  const known = [musterTarget(launch), floorTarget(launch), ...peerTargets(flags)];
  const unknown = [...(only ?? []), ...(flags.note?.keys() ?? [])].find(
    (one) => !known.some(({ name }) => name === one),
  );
  if (unknown !== undefined) {
    throw new Error(
      `There is no target ${JSON.stringify(unknown)}. Choose from: ${known.map(({ name }) => name).join(", ")}.`,
    );
  }
  const targets = known.filter(({ name }) => only?.includes(name) ?? true);
  const repeats = quick ? 1 : flags.repeats;
  const plan = { quick, repeats, launch, batch: Number(flags.batch), warmUpSecondsMax: quick ? 0 : flags.warmUp };
  const results: Results = {
    version: RESULTS_VERSION,
    quick,
    startedAt: new Date().toISOString(),
    machine: describeMachine(),
    repeats,
    targets: Object.fromEntries(targets.map(({ name, note }) => [name, note])),
    rows: [],
  };
  // Before the first row too, so that a bad path costs no measuring.
  const save = () => flags.json && writeFileSync(flags.json, `${JSON.stringify(results, null, 2)}\n`);
  save();
  console.log(quick ? NOT_A_MEASUREMENT : results.machine);
  try {
    for (const row of rows) {
      console.log(`\n${row.name}${quick ? "" : `: ${row.title}`}`);
      const result = await runRow(row, targets, plan);
      console.log(terminalTable(result, quick));
      results.rows.push(result);
      save();
      if (!Object.keys(result.failures).every(isPeer)) process.exitCode = 1;
    }
  } finally {
    for (const target of targets) await target.stop?.();
  }
}

const ROW_HELP = `
Rows. With none named, all run but churn. "compared" names those that peers take part in, and "muster" the rest but churn.
${ROWS.map(({ name, title }) => `  ${name.padEnd(16)}${title}`).join("\n")}`;

const program = new Command("npm run bench --").description("Puts the same load on Muster and other Nacos servers");

program
  .command("run", { isDefault: true })
  .description("measure (the default command; see: run --help)")
  .argument("[rows...]")
  .option("--peer <name=host:port@pid,...>", "a running cluster on this machine", named(parseServers))
  .option(
    "--start <name=command>",
    "runs one node of a peer in the foreground, on $PORT and in $DATA_DIR",
    named(String),
  )
  .option("--note <name=text>", "a peer's version and settings, for the report", named(String))
  .option("--only <targets>", "measure only these, such as muster,floor", (list) =>
    list.split(",").map((name) => name.trim()),
  )
  .option("--repeats <count>", "samples of each target in each row", wholeNumber(1, 100), 3)
  .option("--warm-up <seconds>", "the most that a target may warm up in a row", wholeNumber(0, 3600))
  .addOption(
    new Option("--batch <count>", "instances per call in the preload").choices(["1", "2", "5", "10"]).default("10"),
  )
  .option(
    "--node-flag <flag>",
    "for the Node of Muster and the floor, such as --cpu-prof",
    (flag, earlier: string[] = []) => [...earlier, flag],
  )
  .option("--hold", "wait for Ctrl-C before stopping a Muster cluster")
  .option("--quick", "only check that every row runs")
  .option("--json <file>", "also write the results here")
  .addHelpText("after", ROW_HELP)
  .action(run);

program
  .command("report")
  .description("print results as Markdown")
  .argument("<json...>")
  .action((files: string[]) => console.log(markdown(files.map(readResults))));

program
  .command("chart")
  .description("draw results as an SVG")
  .argument("<json...>")
  .option("--out <file>", "where to write it", "docs/performance.svg")
  .action((files: string[], { out }) => writeFileSync(out, chart(files.map(readResults))));

await program.parseAsync().catch((error) => program.error(`error: ${error.message}`));
