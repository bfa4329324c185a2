// Import, export and clone.

import type { Params } from "@muster/protocol/nacos-http";
import { cloneConfigs, exportConfigs, importConfigs, type Transfer, useNamespaces } from "../api/configs.ts";
import { dateTime, t, visible } from "../language/t.ts";
import { closeDialog, FormDialog, Modal, openDialog } from "../ui/dialogs.tsx";
import { namespaceLabel } from "../ui/namespace-picker.tsx";
import { Button, Field, Select } from "../ui/parts.tsx";
import { Notice } from "../ui/states.tsx";

const NAMES_SHOWN_MAX = 100;
/** Long enough for the browser to have started saving. */
const DOWNLOAD_KEPT_MS = 60_000;

export async function download(namespace: string, params: Params): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await exportConfigs({ ...params, namespaceId: namespace }));
  link.download = `configs-${namespace}-${dateTime(Date.now()).replace(/\D/g, "")}.zip`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_KEPT_MS);
}

const Policy = () => (
  <Select
    label={t("If a config already exists")}
    name="policy"
    options={[
      ["abort", t("Stop, and write nothing")],
      ["skip", t("Keep the existing one")],
      ["overwrite", t("Overwrite it")],
    ]}
  />
);

/** A clash is a failure of the form, which stays open for another policy. */
function report(outcome: Transfer): void {
  const [clash] = outcome.failData ?? [];
  if (clash) throw new Error(t("Nothing was written, because {name} already exists.", { name: clash.dataId }));
  openDialog(<Outcome outcome={outcome} />);
}

export function ImportDialog({ namespace }: { namespace: string }) {
  return (
    <FormDialog
      title={t("Import into {namespace}", { namespace })}
      action={t("Import")}
      onSubmit={async (field, form) =>
        report(await importConfigs(namespace, field("policy"), form.get("file") as File))
      }
    >
      <Field
        label={t("Archive")}
        hint={t("A zip file exported from Muster or Nacos")}
        name="file"
        type="file"
        accept=".zip"
        required
      />
      <Policy />
    </FormDialog>
  );
}

export function CloneDialog({ from, ids }: { from: string; ids: string[] }) {
  const others = useNamespaces().data?.filter(({ namespace }) => namespace !== from) ?? [];
  return (
    <FormDialog
      title={t("Clone {count} {count|config|configs}", { count: ids.length })}
      action={t("Clone")}
      disabled={others.length === 0}
      onSubmit={async (field) => report(await cloneConfigs(field("namespace"), field("policy"), ids))}
    >
      {others.length === 0 && <Notice tone="info">{t("Create another namespace first.")}</Notice>}
      <Select
        label={t("To namespace")}
        name="namespace"
        options={others.map((one) => [one.namespace, namespaceLabel(one)])}
      />
      <Policy />
    </FormDialog>
  );
}

function Outcome({ outcome: { succCount: count, skipData = [], unrecognizedData = [] } }: { outcome: Transfer }) {
  const list = (title: string, lines: string[]) =>
    lines.length > 0 && (
      <div>
        <b>{title}</b>
        <pre>{lines.slice(0, NAMES_SHOWN_MAX).map(visible).join("\n")}</pre>
        {lines.length > NAMES_SHOWN_MAX && t("{count} more", { count: lines.length - NAMES_SHOWN_MAX })}
      </div>
    );
  return (
    <Modal title={t("Wrote {count} {count|config|configs}", { count })} onCancel={closeDialog}>
      <div className="stack">
        {list(
          t("Kept as they were"),
          skipData.map(({ group, dataId }) => `${group}/${dataId}`),
        )}
        {list(
          t("Could not be read"),
          unrecognizedData.map(({ itemName, reason }) => `${itemName}: ${reason}`),
        )}
      </div>
      <footer>
        <Button look="primary" onClick={closeDialog}>
          {t("Close")}
        </Button>
      </footer>
    </Modal>
  );
}
