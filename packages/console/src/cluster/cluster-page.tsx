import type { AnswerOf } from "@muster/protocol/operator-api";
import { ServerOff } from "lucide-react";
import { operator } from "../api/call.ts";
import { useLive } from "../api/live.ts";
import { duration, number, t } from "../language/t.ts";
import { createValue } from "../stored.ts";
import { Badge, PageHeader, Status, Table, type Tone } from "../ui/parts.tsx";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { Chart } from "./chart.tsx";

type View = AnswerOf<"cluster">;
type Member = View["members"][number];
type Report = NonNullable<Member["report"]>;
type PeerLink = Report["links"][number];

const CLOCK_SKEW_MAX_MS = 2000;
const STATES = {
  up: ["good", "Up"],
  starting: ["info", "Starting"],
  suspect: ["warn", "Suspect"],
  down: ["bad", "Down"],
} as const;

/** Where to send the user if this node is lost. */
export const lastKnownPeers = createValue<string[]>([]);

async function readCluster(): Promise<View> {
  const view = await operator("cluster");
  lastKnownPeers.set(view.members.flatMap(({ id, state }) => (id !== view.self && state === "up" ? id : [])));
  return view;
}

export function ClusterPage() {
  const cluster = useLive(["cluster"], readCluster);
  return (
    <>
      <PageHeader
        title={t("Cluster")}
        about={cluster.data && t("As {member} sees it", { member: cluster.data.self })}
      />
      <Loaded live={cluster}>
        {(view) => (
          <>
            {problemsOf(view).map((problem) => (
              <Notice key={problem} tone="warn">
                {problem}
              </Notice>
            ))}
            <Summary view={view} />
            <div className="members">
              {view.members.map((member) => (
                <MemberCard key={member.id} member={member} isSelf={member.id === view.self} />
              ))}
            </div>
            {view.members.length > 1 && <Replication view={view} />}
          </>
        )}
      </Loaded>
    </>
  );
}

const ownReport = ({ members, self }: View) => members.find(({ id }) => id === self)?.report;

function problemsOf(view: View): string[] {
  const own = ownReport(view);
  return view.members.flatMap(({ id: member, report }) => {
    if (!report) return [];
    const { degraded, storeProblem, members, clockSkewMs } = report;
    const skewMs = Math.abs(clockSkewMs);
    return [
      degraded && t("{member} hears from too few members, so it expires none of their instances.", { member }),
      storeProblem && t("{member} cannot use the database: {cause}", { member, cause: storeProblem }),
      String(members.toSorted()) !== String(own?.members.toSorted()) &&
        t("{member} has another member list. Give every node the same --members.", { member }),
      report.switchedOff.length > 0 &&
        t("On {member}, an operator has switched off {switches}.", { member, switches: report.switchedOff.join(", ") }),
      report.authEnabled !== own?.authEnabled && t("{member} has another --auth setting than this node.", { member }),
      skewMs > CLOCK_SKEW_MAX_MS &&
        t("The clock of {member} is off by {skew}. Check its time service.", { member, skew: duration(skewMs) }),
    ].filter((problem) => typeof problem === "string" && problem !== "") as string[];
  });
}

function Stat({ label, value, tone }: { label: string; value: string; tone?: Tone }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>{tone ? <Status tone={tone}>{value}</Status> : value}</dd>
    </div>
  );
}

function Summary({ view }: { view: View }) {
  const own = ownReport(view);
  const up = view.members.filter(({ state }) => state === "up").length;
  const total = view.members.length;
  const sum = (field: "connections" | "subscriptions") =>
    number(view.members.reduce((sum, { report }) => sum + (report?.[field] ?? 0), 0));
  return (
    <dl className="card stats">
      <Stat label={t("Members up")} value={`${up} / ${total}`} tone={up === total ? "good" : "bad"} />
      <Stat label={t("Services")} value={number(own?.services ?? 0)} />
      <Stat label={t("Instances")} value={number(own?.instances ?? 0)} />
      <Stat label={t("Connections")} value={sum("connections")} />
      <Stat label={t("Subscriptions")} value={sum("subscriptions")} />
    </dl>
  );
}

function MemberCard({ member: { id, state, report }, isSelf }: { member: Member; isSelf: boolean }) {
  const [tone, label] = STATES[state];
  const series = (field: keyof Report["samples"][number]) =>
    report?.samples.map((sample) => ({ atMs: sample.atMs, value: sample[field] })) ?? [];
  return (
    <section className="card member" aria-label={id}>
      <header>
        <h2 className="mono">{id}</h2>
        {isSelf && <Badge>{t("This node")}</Badge>}
        <Status tone={tone}>{t(label)}</Status>
      </header>
      {report ? (
        <>
          <dl>
            <Stat label={t("Owned clients")} value={number(report.ownedClients)} />
            <Stat label={t("Uptime")} value={duration(report.uptimeMs)} />
            <Stat label={t("Version")} value={report.version} />
          </dl>
          <div className="charts">
            <Chart label={t("Connections")} points={series("connections")} format={number} />
            <Chart label={t("Pushes/s")} points={series("pushesPerSecond")} format={(rate) => number(rate, 1)} />
            <Chart label={t("Loop lag")} points={series("eventLoopLagMs")} format={(ms) => `${number(ms, 0)} ms`} />
            <Chart
              label={t("Memory")}
              points={series("residentBytes")}
              format={(bytes) => `${number(bytes / 2 ** 20, 0)} MiB`}
            />
          </div>
        </>
      ) : (
        <Empty icon={ServerOff} title={t("No answer")}>
          <p>{t("Its instances stay listed while they reconnect. Start the node, or run muster doctor.")}</p>
        </Empty>
      )}
    </section>
  );
}

function LinkState({ link: { problem, lagMs, backlog, digestsAgree } }: { link: PeerLink }) {
  const [tone, label] = problem
    ? (["bad", "Unreachable"] as const)
    : digestsAgree === undefined
      ? (["plain", "Not compared yet"] as const)
      : digestsAgree
        ? (["good", "Digests agree"] as const)
        : (["warn", "Digests differ, repairing"] as const);
  return (
    <>
      <Status tone={tone}>{t(label)}</Status>
      <small>{problem ?? t("{lag} behind · {backlog} to send", { lag: duration(lagMs), backlog })}</small>
    </>
  );
}

function Replication({ view: { members } }: { view: View }) {
  return (
    <section className="card">
      <header>
        <h2>{t("Replication")}</h2>
        <small>{t("Each row is one node's copy of the other members' records.")}</small>
      </header>
      <Table head={[t("Node"), ...members.map(({ id }) => id)]}>
        {members.map(({ id, report }) => (
          <tr key={id}>
            <td className="mono">{id}</td>
            {members.map((other) => {
              const link = report?.links.find(({ member }) => member === other.id);
              return <td key={other.id}>{link ? <LinkState link={link} /> : <span className="muted">–</span>}</td>;
            })}
          </tr>
        ))}
      </Table>
    </section>
  );
}
