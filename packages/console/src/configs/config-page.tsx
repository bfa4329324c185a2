import { Trash2 } from "lucide-react";
import { type ConfigKey, deleteConfig, useConfig, useListeners, useReleases } from "../api/configs.ts";
import { dateTime, t, visible } from "../language/t.ts";
import { DEFAULT_GROUP, href, hrefWith, useRoute } from "../route.ts";
import { confirm } from "../ui/dialogs.tsx";
import { Badge, Button, PageHeader, Tabs } from "../ui/parts.tsx";
import { Loaded } from "../ui/states.tsx";
import { Content } from "./content.tsx";
import { useDraft } from "./drafts.ts";
import { History } from "./history.tsx";
import { Listeners, Reach } from "./listeners.tsx";
import { Releases } from "./releases.tsx";

export function ConfigPage() {
  const { namespace, query } = useRoute();
  const name: ConfigKey = { namespace, group: query.group || DEFAULT_GROUP, dataId: query.dataId ?? "" };
  const config = useConfig(name);
  const releases = useReleases(name);
  const census = useListeners(name);
  const draft = useDraft(name);

  function askToDelete(): void {
    const count = census.data?.listeners.length ?? 0;
    confirm({
      title: t("Delete {name}?", { name: name.dataId }),
      text: t("{count} {count|listener|listeners} will be told that it is gone. You can restore it from its history.", {
        count,
      }),
      action: t("Delete"),
      done: t("Deleted"),
      onSubmit: () => deleteConfig(name),
    });
  }

  const about = (
    <div className="badges">
      <Badge title={t("Namespace")}>{visible(namespace)}</Badge>
      <Badge title={t("Group")}>{visible(name.group)}</Badge>
      {draft && <Badge tone="warn">{t("Unpublished draft")}</Badge>}
      {config.data && t("Published {time}", { time: dateTime(config.data.modifyTime) })}
    </div>
  );
  return (
    <>
      <PageHeader title={name.dataId} parent={{ label: t("Configs"), href: href("configs") }} about={about}>
        {config.data && census.data && census.data.listeners.length > 0 && (
          <a className="reach" href={hrefWith({ tab: "listeners", page: "" })}>
            <Reach census={census.data} md5={config.data.md5} />
          </a>
        )}
        {config.data && (
          <Button icon={Trash2} onClick={askToDelete}>
            {t("Delete")}
          </Button>
        )}
      </PageHeader>
      <Tabs
        tabs={[
          ["", t("Content")],
          ["releases", t("Releases"), releases.data?.length],
          ["history", t("History")],
          ["listeners", t("Listeners"), census.data?.listeners.length],
        ]}
      />
      <Loaded live={config}>
        {(config) => (
          <Loaded live={releases}>
            {(releases) => {
              const versions = { name, config, releases };
              if (query.tab === "releases") return <Releases {...versions} census={census.data} />;
              if (query.tab === "history") return <History {...versions} />;
              if (query.tab !== "listeners") return <Content {...versions} />;
              return <Loaded live={census}>{(census) => <Listeners {...versions} census={census} />}</Loaded>;
            }}
          </Loaded>
        )}
      </Loaded>
    </>
  );
}
