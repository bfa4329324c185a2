import { useEffect, useEffectEvent, useState } from "react";
import type { Config, Details, Versions } from "../api/configs.ts";
import { Diff } from "../editor/diff.tsx";
import { Editor } from "../editor/editor.tsx";
import { type LineEnd, toContent } from "../editor/line-ends.ts";
import { type Fault, findFault, isChecked } from "../editor/syntax.ts";
import { t } from "../language/t.ts";
import { confirm, FormDialog, openDialog, tell } from "../ui/dialogs.tsx";
import { Button, Field, Select, Status } from "../ui/parts.tsx";
import { Notice } from "../ui/states.tsx";
import { type Draft, discardDraft, freshDraft, rebase, saveDraft, useDraft } from "./drafts.ts";
import { PublishDialog } from "./publish-dialog.tsx";
import { releaseName } from "./release-name.ts";

const TYPES = ["yaml", "properties", "json", "toml", "xml", "html", "text"];
const CHECK_DELAY_MS = 250;

function detailsOf(config: Config | null, dataId: string): Details {
  const ending = dataId.split(".").at(-1)?.toLowerCase().replace("yml", "yaml");
  const guessed = TYPES.find((type) => type === ending) ?? "text";
  const { type = guessed, desc = "", appName = "", configTags = "" } = config ?? {};
  return { type, desc, appName, configTags };
}

function useFault(type: string, text: string): Fault | undefined {
  const [fault, setFault] = useState(() => findFault(type, text));
  useEffect(() => {
    const timer = setTimeout(() => setFault(findFault(type, text)), CHECK_DELAY_MS);
    return () => clearTimeout(timer);
  }, [type, text]);
  return fault;
}

export function Content(versions: Versions) {
  const { name, config } = versions;
  const saved = useDraft(name);
  const draft = saved ?? freshDraft(name, config);
  const { text, lineEnd } = draft;
  const published = detailsOf(config, name.dataId);
  const details = { ...published, ...draft.details };
  const fault = useFault(details.type, text);
  const isBehind = config !== null && config.md5 !== draft.base.md5 && config.content !== toContent(draft);
  const canPublish = saved !== undefined && !isBehind && text.trim() !== "";

  function publish(): void {
    if (canPublish) openDialog(<PublishDialog {...versions} draft={draft} published={published} />);
  }

  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!document.querySelector("dialog[open]")) publish();
  });
  useEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  const detail = (field: keyof Details) => ({
    value: details[field],
    onChange({ target: { value } }: { target: { value: string } }) {
      const { [field]: _, ...others } = draft.details;
      saveDraft({ ...draft, details: value === published[field] ? others : { ...others, [field]: value } });
    },
  });

  const askToDiscard = () =>
    confirm({
      title: t("Discard your draft?"),
      text: t("Your unpublished edits to {name} will be lost.", { name: name.dataId }),
      action: t("Discard"),
      onSubmit: () => discardDraft(name),
    });

  return (
    <>
      {isBehind && (
        <Notice
          tone="warn"
          actions={
            <Button onClick={() => openDialog(<MergeDialog draft={draft} config={config} />)}>
              {t("Review their change")}
            </Button>
          }
        >
          {t("Someone published this config while you were editing. Merge their change before you publish yours.")}
        </Notice>
      )}
      {!config && (
        <Notice tone="info">
          {draft.base.md5
            ? t("Someone deleted this config while you were editing. Publishing creates it again.")
            : t("This config does not exist. Write its content and publish it, or restore it from its history.")}
        </Notice>
      )}
      {draft.release && (
        <Notice tone="info">
          {t("You are editing the release {release}.", { release: releaseName(draft.release) })}
        </Notice>
      )}
      {config?.encryptedDataKey && (
        <Notice tone="warn">
          {t("An SDK encrypted this content. If you edit it here, clients cannot decrypt it.")}
        </Notice>
      )}
      <div className="workbench">
        <section className="card">
          <Editor text={text} type={details.type} fault={fault} onChange={(text) => saveDraft({ ...draft, text })} />
          <footer>
            <div role="status">
              {fault ? (
                <Status tone="bad">{t("Line {line}: {message}", { ...fault })}</Status>
              ) : isChecked(details.type, text) && text.trim() ? (
                <Status tone="good">{t("Valid {type}", { type: details.type })}</Status>
              ) : (
                <Status tone="plain">{t("Syntax not checked")}</Status>
              )}
            </div>
            <div className="actions">
              {saved && <Button onClick={askToDiscard}>{t("Discard draft")}</Button>}
              <Button look="primary" disabled={!canPublish} onClick={publish} title="Ctrl+S">
                {t("Review and publish")}
              </Button>
            </div>
          </footer>
        </section>
        <aside className="card stack">
          <Select
            label={t("Format")}
            options={[...new Set([...TYPES, details.type])].map((type) => [type, type])}
            {...detail("type")}
          />
          <Select
            label={t("Line ends")}
            value={text.includes("\r\n") ? "" : lineEnd}
            options={
              [["\n", "LF"], ["\r\n", "CRLF"], ...(text.includes("\r\n") ? [["", t("Mixed")]] : [])] as [
                string,
                string,
              ][]
            }
            onChange={({ target }) =>
              saveDraft({ ...draft, text: text.replace(/\r+\n/g, "\n"), lineEnd: target.value as LineEnd })
            }
          />
          <Field label={t("Description")} maxLength={128} {...detail("desc")} />
          <Field label={t("Application")} maxLength={128} {...detail("appName")} />
          <Field label={t("Labels")} hint={t("Up to five, separated by commas")} {...detail("configTags")} />
          {config && (
            <small>
              MD5 <code>{config.md5}</code>
            </small>
          )}
        </aside>
      </div>
    </>
  );
}

function MergeDialog({ draft, config }: { draft: Draft; config: Config }) {
  function merge(): void {
    const merged = rebase(draft, config, [t("your draft"), t("published")]);
    saveDraft(merged.draft);
    tell(merged.conflict ? t("You both changed the same lines. Choose between the marked versions.") : t("Merged"));
  }
  return (
    <FormDialog wide title={t("Their change")} action={t("Merge into my draft")} onSubmit={merge}>
      <Diff
        type={config.type}
        before={draft.base.content}
        after={config.content}
        labels={[t("When you started"), t("Published now")]}
      />
    </FormDialog>
  );
}
