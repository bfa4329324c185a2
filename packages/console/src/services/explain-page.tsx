import { History } from "lucide-react";
import { t } from "../language/t.ts";
import { DEFAULT_GROUP, useRoute } from "../route.ts";
import { NamespacePicker } from "../ui/namespace-picker.tsx";
import { PageHeader, SearchBox } from "../ui/parts.tsx";
import { Empty, Loaded, Unanswered } from "../ui/states.tsx";
import { Instances } from "./instances.tsx";
import { NearMisses, Timeline, useExplanation } from "./timeline.tsx";

export function ExplainPage() {
  const { namespace, query } = useRoute();
  const subject = query.subject?.trim() ?? "";
  const explanation = useExplanation(namespace, query.group?.trim() || DEFAULT_GROUP, subject);
  return (
    <>
      <PageHeader title={t("Explain")} about={t("What happened to a service or an address, from every node")}>
        <NamespacePicker />
      </PageHeader>
      <div className="toolbar">
        <SearchBox name="subject" label={t("Service, ip or ip:port")} />
        <SearchBox name="group" label={t("Group, if not the default")} />
      </div>
      {subject ? (
        <Loaded live={explanation}>
          {(data) => (
            <>
              <Unanswered members={data.unansweredMembers} />
              <NearMisses nearMisses={data.nearMisses} />
              {data.instances.length > 0 && <Instances instances={data.instances} namesServices />}
              <Timeline explanation={data} namesServices />
            </>
          )}
        </Loaded>
      ) : (
        <section className="card">
          <Empty icon={History} title={t("Why is my instance gone?")}>
            <p>{t("Type a service's name or an address above. Its timeline is kept after the instance has left.")}</p>
          </Empty>
        </section>
      )}
    </>
  );
}
