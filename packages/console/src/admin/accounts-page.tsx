import { Plus } from "lucide-react";
import { useAccounts } from "../api/accounts.ts";
import { useSession } from "../api/session.ts";
import { t } from "../language/t.ts";
import { useRoute } from "../route.ts";
import { openDialog } from "../ui/dialogs.tsx";
import { Button, PageHeader, SearchBox, Tabs } from "../ui/parts.tsx";
import { Loaded, Notice } from "../ui/states.tsx";
import { PermissionDialog, Roles } from "./roles.tsx";
import { NewUserDialog, Users } from "./users.tsx";

export function AccountsPage() {
  const accounts = useAccounts();
  const { tab, search = "" } = useRoute().query;
  const onRoles = tab === "roles";
  const matches = (name: string) => name.toLowerCase().includes(search.trim().toLowerCase());
  return (
    <>
      <PageHeader title={t("Accounts")} about={t("Users have roles, and roles have permissions.")}>
        <SearchBox name="search" label={t("Search by name")} />
        <Button
          look="primary"
          icon={Plus}
          onClick={() => openDialog(onRoles ? <PermissionDialog /> : <NewUserDialog />)}
        >
          {onRoles ? t("New role") : t("New user")}
        </Button>
      </PageHeader>
      {!useSession().data?.authEnabled && (
        <Notice tone="warn">
          {t("Login is off, so these accounts have no effect until the nodes start with --auth on.")}
        </Notice>
      )}
      <Tabs
        tabs={[
          ["", t("Users"), accounts.data?.users.length],
          ["roles", t("Roles and permissions"), accounts.data?.roles.length],
        ]}
      />
      <section className="card">
        <Loaded live={accounts}>
          {(all) =>
            onRoles ? (
              <Roles all={all} roles={all.roles.filter(matches)} />
            ) : (
              <Users all={all} users={all.users.filter(matches)} />
            )
          }
        </Loaded>
      </section>
    </>
  );
}
