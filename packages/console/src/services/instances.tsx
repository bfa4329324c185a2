import type { AnswerOf } from "@muster/protocol/operator-api";
import { Pencil, Unplug } from "lucide-react";
import { operator } from "../api/call.ts";
import { refresh } from "../api/live.ts";
import { number, t, visible } from "../language/t.ts";
import { href } from "../route.ts";
import { FormDialog, openDialog, tell, tellFailure } from "../ui/dialogs.tsx";
import { Badge, Button, Field, Pager, Status, Table, usePageOf } from "../ui/parts.tsx";
import { Empty, Notice } from "../ui/states.tsx";
import { addressText } from "./timeline.tsx";

type Instance = AnswerOf<"explain">["instances"][number];

const KINDS = { connection: "Connection", heartbeat: "Heartbeat", persistent: "Persistent" } as const;
const METADATA_SHOWN_MAX = 3;

function change(instance: Instance, fields: { enabled?: boolean; weight?: number }) {
  const { namespace, group, service, ip, port, cluster } = instance;
  return operator("changeInstance", { namespace, group, service, ip, port, cluster, ...fields });
}

const placeOf = (one: Instance) =>
  JSON.stringify([one.namespace, one.group, one.service, one.cluster, one.ip, one.port]);
const isServing = ({ enabled, healthy }: Instance) => enabled && healthy;

/** With `namesServices` the instances may be of several services, and are not all of any. */
export function Instances({ instances, namesServices }: { instances: Instance[]; namesServices?: boolean }) {
  const shown = usePageOf(instances.toSorted((a, b) => placeOf(a).localeCompare(placeOf(b), "en", { numeric: true })));
  const head = [t("Address"), t("State"), t("Weight"), t("Cluster name"), t("Held by"), t("Metadata"), ""];
  const serving = new Set(instances.filter(isServing).map(placeOf));
  return (
    <section className="card">
      {instances.length === 0 ? (
        <Empty icon={Unplug} title={t("No instance is registered now")}>
          <p>{t("The timeline below tells what became of earlier ones.")}</p>
        </Empty>
      ) : (
        <Table head={head}>
          {shown.map((instance) => (
            <Row
              key={`${placeOf(instance)} ${instance.kind} ${instance.owner}`}
              instance={instance}
              namesService={namesServices}
              isLast={!namesServices && isServing(instance) && serving.size === 1}
            />
          ))}
        </Table>
      )}
      <Pager total={instances.length} />
    </section>
  );
}

function Row({ instance, namesService, isLast }: { instance: Instance; namesService?: boolean; isLast: boolean }) {
  const { namespace, group, service, enabled, healthy, weight } = instance;
  const address = addressText(instance);

  async function enable(): Promise<void> {
    await change(instance, { enabled: true });
    tell(t("Enabled {address}", { address }));
    await refresh();
  }

  return (
    <tr>
      <td className="tight">
        <a className="mono" href={href("explain", { namespace, subject: address })}>
          {visible(address)}
        </a>
        {namesService && (
          <small>
            <a href={href("service", { namespace, group, service })}>{visible(service)}</a>
          </small>
        )}
      </td>
      <td>
        <div className="badges">
          {!enabled && <Status tone="warn">{t("Disabled")}</Status>}
          {!healthy && <Status tone="bad">{t("Unhealthy")}</Status>}
          {isServing(instance) && <Status tone="good">{t("Healthy")}</Status>}
          {instance.orphan && (
            <Badge tone="warn" title={t("Its node or connection is lost. It stays listed while it reconnects.")}>
              {t("Orphaned")}
            </Badge>
          )}
        </div>
        {instance.overridden && <small>{t("Set by hand")}</small>}
      </td>
      <td>
        <Button
          look="quiet"
          aria-label={t("Weight {weight}. Change it for {address}", { weight, address })}
          onClick={() => openDialog(<WeightDialog instance={instance} />)}
        >
          {number(weight)}
          <Pencil />
        </Button>
      </td>
      <td className="tight">{visible(instance.cluster)}</td>
      <td className="tight">
        {t(KINDS[instance.kind])}
        <small className="mono">{instance.owner}</small>
      </td>
      <td className="wide">
        <Metadata entries={Object.entries(instance.metadata)} />
      </td>
      <td className="end">
        <Button
          onClick={() =>
            enabled ? openDialog(<DisableDialog instance={instance} isLast={isLast} />) : enable().catch(tellFailure)
          }
        >
          {enabled ? t("Disable") : t("Enable")}
        </Button>
      </td>
    </tr>
  );
}

function Metadata({ entries }: { entries: [string, string][] }) {
  const pairs = (some: typeof entries) => (
    <div className="badges">
      {some.map(([key, value]) => (
        <code key={key} className="pair">
          <span>{visible(key)}=</span>
          {visible(value)}
        </code>
      ))}
    </div>
  );
  const more = entries.slice(METADATA_SHOWN_MAX);
  return (
    <>
      {pairs(entries.slice(0, METADATA_SHOWN_MAX))}
      {more.length > 0 && (
        <details>
          <summary>{t("{count} more", { count: more.length })}</summary>
          {pairs(more)}
        </details>
      )}
    </>
  );
}

function DisableDialog({ instance, isLast }: { instance: Instance; isLast: boolean }) {
  const names = { address: addressText(instance), service: instance.service };
  return (
    <FormDialog
      danger
      title={t("Disable {address}?", names)}
      action={t("Disable")}
      done={t("Disabled {address}", names)}
      onSubmit={() => change(instance, { enabled: false })}
    >
      <p>{t("Subscribers of {service} stop calling it. It stays disabled when it reconnects.", names)}</p>
      {isLast && (
        <Notice tone="warn">
          {t("It is the last healthy instance. Several SDKs ignore an empty list, and would go on calling it.")}
        </Notice>
      )}
    </FormDialog>
  );
}

function WeightDialog({ instance }: { instance: Instance }) {
  return (
    <FormDialog
      title={t("Weight of {address}", { address: addressText(instance) })}
      action={t("Save")}
      done={t("Saved")}
      onSubmit={(field) => change(instance, { weight: Number(field("weight")) })}
    >
      <Field
        label={t("Weight")}
        hint={t("Its share of the calls, from 0 to 10,000. At 0 it gets none.")}
        name="weight"
        type="number"
        min={0}
        max={10_000}
        step="any"
        defaultValue={instance.weight}
        required
      />
    </FormDialog>
  );
}
