import { operator } from "../api/call.ts";
import { useLive } from "../api/live.ts";
import { t, visible } from "../language/t.ts";
import { DEFAULT_GROUP, href, useRoute } from "../route.ts";
import { Badge, PageHeader, Tabs } from "../ui/parts.tsx";
import { Loaded, Unanswered } from "../ui/states.tsx";
import { Instances } from "./instances.tsx";
import { Subscribers } from "./subscribers.tsx";
import { NearMisses, Timeline, useExplanation } from "./timeline.tsx";

export function ServicePage() {
  const { namespace, query } = useRoute();
  const name = { namespace, group: query.group || DEFAULT_GROUP, service: query.service ?? "" };
  const instances = useLive(["instances", name], () => operator("instances", name));
  const subscribers = useLive(["subscribers", name], () => operator("subscribers", name));
  const isGone = instances.data?.instances.length === 0;
  const tab = query.tab === "subscribers" || query.tab === "timeline" ? query.tab : "";
  const explains = tab === "timeline" || (isGone && !tab);
  const explanation = useExplanation(namespace, name.group, explains ? name.service : "");
  const about = (
    <div className="badges">
      <Badge title={t("Namespace")}>{visible(namespace)}</Badge>
      <Badge title={t("Group")}>{visible(name.group)}</Badge>
    </div>
  );
  return (
    <>
      <PageHeader title={name.service} parent={{ label: t("Services"), href: href("services") }} about={about} />
      <Tabs
        tabs={[
          ["", t("Instances"), instances.data?.instances.length],
          ["subscribers", t("Subscribers"), subscribers.data?.subscribers.length],
          ["timeline", t("Timeline")],
        ]}
      />
      {!tab && (
        <Loaded live={instances}>
          {(data) => <Instances instances={data.instances.map((instance) => ({ ...name, ...instance }))} />}
        </Loaded>
      )}
      {tab === "subscribers" && (
        <Loaded live={subscribers}>
          {(data) => (
            <>
              <Unanswered members={data.unansweredMembers} />
              <Subscribers subscribers={data.subscribers} />
            </>
          )}
        </Loaded>
      )}
      {explains && (
        <Loaded live={explanation}>
          {(data) => (
            <>
              <Unanswered members={data.unansweredMembers} />
              <NearMisses nearMisses={data.nearMisses} />
              <Timeline explanation={data} />
            </>
          )}
        </Loaded>
      )}
    </>
  );
}
