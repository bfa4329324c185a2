// A build's public surface as one fact per line. A later build keeps the surface if it still has every line.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { startCluster } from "../../harness/cluster.ts";
import { createTempFolder } from "../../harness/processes.ts";
import { adminAt, WITH_AUTH } from "../admin.ts";
import { type Build, libraryOf } from "../builds.ts";
import { helpFacts } from "./help.ts";
import { metricFacts, needFacts, operatorApiFacts } from "./routes.ts";
import { factsWhileWell, factsWithAMemberDown } from "./session.ts";
import { variableFacts } from "./variables.ts";

function exportFacts(build: Build): string[] {
  return (["client", "dubbo"] as const).flatMap((name) => {
    const script = `console.log(Object.keys(await import("muster-registry/${name}")).join())`;
    const imported = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: build.root });
    return [
      ...String(imported)
        .trim()
        .split(",")
        .map((key) => `library ./${name}: import gives ${key}`),
      ...Object.keys(libraryOf(build, name)).map((key) => `library ./${name}: require gives ${key}`),
    ];
  });
}

export async function surfaceOf(build: Build): Promise<string[]> {
  const folder = createTempFolder();
  const { command } = build;
  const args = [...WITH_AUTH, "--db", `sqlite:${join(folder.path, "muster.db")}`];
  try {
    await using cluster = await startCluster({ size: 2, command, args });
    await using standalone = await startCluster({ size: 1, command, args: WITH_AUTH });
    const [node, peer, source] = [...cluster.nodes, ...standalone.nodes];
    if (!node || !peer || !source) throw new Error("A node is missing.");
    const site = { build, folder: folder.path, node, peer, source };
    const call = await adminAt(node);

    const help = await helpFacts(build);
    const serveKeys = help.flatMap((fact) => /^command muster serve: --(\S+) takes a value$/.exec(fact)?.[1] ?? []);
    const facts = [
      ...help,
      ...(await variableFacts(build, serveKeys)),
      ...exportFacts(build),
      ...(await needFacts(call)),
      ...(await operatorApiFacts(call)),
      ...(await factsWhileWell(site)),
      // After the commands, because a counter of failures has no series until one has happened.
      ...(await metricFacts(call)),
      ...(await factsWithAMemberDown(site)),
    ];
    return [...new Set(facts)].sort();
  } finally {
    await folder.remove();
  }
}
