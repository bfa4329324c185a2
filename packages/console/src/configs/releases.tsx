import { FlaskConical } from "lucide-react";
import { type Census, promoteRelease, type Release, stopRelease, type Versions } from "../api/configs.ts";
import { Diff } from "../editor/diff.tsx";
import { toEditable } from "../editor/line-ends.ts";
import { t, visible } from "../language/t.ts";
import { go, hrefWith } from "../route.ts";
import { confirm } from "../ui/dialogs.tsx";
import { Button, Time } from "../ui/parts.tsx";
import { Empty } from "../ui/states.tsx";
import { freshDraft, saveDraft, useDraft } from "./drafts.ts";
import { Reach } from "./listeners.tsx";
import { releaseName } from "./release-name.ts";

type Props = Versions & { census: Census | undefined };

export function Releases(props: Props) {
  if (props.releases.length > 0)
    return props.releases.map((release) => <ReleaseCard key={release.release} {...props} release={release} />);
  return (
    <section className="card">
      <Empty icon={FlaskConical} title={t("No beta or tag release is running")}>
        <p>
          {t("To try a change on a few clients first, edit the content and publish it to some addresses or a tag.")}
        </p>
        <a className="button" href={hrefWith({ tab: "" })}>
          {t("Edit the content")}
        </a>
      </Empty>
    </section>
  );
}

function ReleaseCard({ name, config, census, release }: Props & { release: Release }) {
  const hasDraft = useDraft(name) !== undefined;
  const names = { release: releaseName(release.release) };

  function edit(): void {
    saveDraft({ ...freshDraft(name, config), ...toEditable(release.content), release: release.release });
    go(hrefWith({ tab: "" }));
  }
  const askToEdit = () =>
    confirm({
      title: t("Discard your draft?"),
      text: t("Your unpublished edits to {name} will be lost.", { name: name.dataId }),
      action: t("Discard"),
      onSubmit: edit,
    });
  const askToStop = () =>
    confirm({
      title: t("Stop {release}?", names),
      text: t("Its clients go back to the formal version."),
      action: t("Stop"),
      done: t("Stopped {release}", names),
      onSubmit: () => stopRelease(name, release.release),
    });
  const askToPromote = () =>
    confirm({
      title: t("Promote {release}?", names),
      text: t("Its content replaces the formal version for everyone, and the release ends."),
      action: t("Promote"),
      done: t("Published {name}", { name: name.dataId }),
      onSubmit: () => promoteRelease(name, release.release),
    });

  return (
    <section className="card" aria-label={names.release}>
      <header>
        <div>
          <h2>{names.release}</h2>
          <small>
            {release.betaIps && `${visible(release.betaIps.join(", "))} · `}
            {visible(release.modifiedBy.user || release.modifiedBy.ip)} · <Time atMs={release.modifiedAtMs} />
          </small>
        </div>
        <div className="actions">
          {census && census.listeners.length > 0 && (
            <span className="reach">
              <Reach census={census} md5={release.md5} />
            </span>
          )}
          <Button onClick={hasDraft ? askToEdit : edit}>{t("Edit")}</Button>
          <Button onClick={askToStop}>{t("Stop")}</Button>
          <Button look="primary" onClick={askToPromote}>
            {t("Promote")}
          </Button>
        </div>
      </header>
      <div className="stack padded">
        <Diff
          type={config?.type ?? "text"}
          before={config?.content ?? ""}
          after={release.content}
          labels={[t("Formal"), names.release]}
        />
      </div>
    </section>
  );
}
