// A page's whole state is in its address, as `#/page?name=value`, so that any view can be linked to.
import { createValue } from "./stored.ts";

export type Page = "cluster" | "services" | "service" | "explain" | "configs" | "config" | "namespaces" | "accounts";
export type Query = Record<string, string | undefined>;

export const DEFAULT_NAMESPACE = "public";
export const DEFAULT_GROUP = "DEFAULT_GROUP";

/** Bookmarks of Nacos's console, whose parameters mostly have our names. */
const NACOS_PAGES = new Map<string, Page>([
  ["configurationManagement", "configs"],
  ["configdetail", "config"],
  ["configeditor", "config"],
  ["serviceManagement", "services"],
  ["clusterManagement", "cluster"],
  ["namespace", "namespaces"],
  ["userManagement", "accounts"],
]);

function read() {
  const [, name = "", search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const query: Query = Object.fromEntries(new URLSearchParams(search));
  const page = NACOS_PAGES.get(name) ?? (name === "login" ? "" : name);
  return { page, query, namespace: query.namespace || DEFAULT_NAMESPACE };
}

const route = createValue(read());
addEventListener("hashchange", () => route.set(read()));

export const useRoute = route.useValue;

/** The namespace is carried along, unless `query` names another. */
export function href(page: Page, query: Query = {}): string {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries({ namespace: route.get().namespace, ...query })) {
    if (value && !(name === "namespace" && value === DEFAULT_NAMESPACE)) params.set(name, value);
  }
  return `#/${page}${params.size > 0 ? "?" : ""}${params}`;
}

export const hrefWith = (changes: Query) => href(route.get().page as Page, { ...route.get().query, ...changes });

export function go(address: string): void {
  location.hash = address;
}

/** Adds no step to the browser's history, as befits typing in a search box. */
export function replace(address: string): void {
  history.replaceState(null, "", address);
  route.set(read());
}
