import { formatTable, oneLine, plural } from "../output.ts";
import type { Report } from "./copy.ts";
import { idOf, KINDS } from "./items.ts";

export const NEVER_COPIED = [
  "ephemeral instances and subscriptions, which clients register themselves",
  "operators' changes to ephemeral instances",
  "config history, and beta and tag releases",
  "users, roles and permissions",
  "namespaces that were never created in Nacos, unless --namespace names them",
  "switches, quotas, and the MCP and AI registry",
];

const LABELS = {
  namespace: "namespaces",
  config: "configs",
  service: "service settings",
  cluster: "cluster settings",
  instance: "persistent instances",
};

const ADVICE = {
  conflict: "Muster's versions were kept. To take Nacos's, run again with --overwrite.",
  refused: "What was refused must be mended in Nacos, or made in Muster by hand.",
  removed: "This command never deletes: remove from Muster what is gone from Nacos.",
  changed: "If Nacos changed during the run, run again.",
  new: "If Nacos changed during the run, run again.",
};

/** The differences that are left once the changes are made. */
export function remainingOf({ differences, changes }: Report, dryRun: boolean) {
  const planned = new Set(dryRun ? changes.map(idOf) : []);
  return differences.filter((one) => !planned.has(idOf(one)));
}

export function formatReport(report: Report, dryRun: boolean): string {
  const { changes, warnings, counts, ephemeralInstances } = report;
  const remaining = remainingOf(report, dryRun);
  const section = (title: string, lines: string[]) =>
    lines.length > 0 ? [title, ...lines.map((line) => `  ${oneLine(line)}`)].join("\n") : "";
  const rows = KINDS.map((kind) => {
    const { nacos, muster, same, onlyInMuster } = counts[kind];
    const ofKind = (list: { kind: string }[]) => list.filter((one) => one.kind === kind).length;
    return [LABELS[kind], ofKind(changes), nacos, muster, same, ofKind(report.differences), onlyInMuster];
  });
  const advice = [...new Set(remaining.map(({ state }) => ADVICE[state]))];
  const outcome =
    remaining.length > 0
      ? [`${plural(remaining.length, "difference")} ${dryRun ? "would be " : ""}left.`, ...advice].join(" ")
      : dryRun && changes.length > 0
        ? "No difference would be left."
        : "Both sides agree.";
  return [
    section(
      dryRun ? "Would copy:" : "Copied:",
      changes.map((one) => `${one.action} ${idOf(one)}`),
    ),
    section(
      "Never copied:",
      NEVER_COPIED.with(0, `${NEVER_COPIED[0]} (Nacos has ${plural(ephemeralInstances, "such instance")})`),
    ),
    section(
      "Warnings:",
      warnings.map((one) => `${idOf(one)}: ${one.detail}`),
    ),
    section(
      "Differences:",
      remaining.map((one) => `${idOf(one)}: ${one.state === "refused" ? "refused: " : ""}${one.detail}`),
    ),
    formatTable(["", dryRun ? "TO COPY" : "COPIED", "NACOS", "MUSTER", "SAME", "DIFFERENT", "ONLY IN MUSTER"], rows),
    dryRun ? `Dry run: nothing was written. ${outcome}` : outcome,
  ]
    .filter(Boolean)
    .join("\n\n");
}
