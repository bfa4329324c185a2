// Unpublished edits. They outlive navigation, a reload and a login, but not the tab, since configs hold secrets.
import { merge } from "node-diff3";
import type { Config, ConfigKey, Details } from "../api/configs.ts";
import { type Editable, toContent, toEditable } from "../editor/line-ends.ts";
import { createStored } from "../stored.ts";

export interface Draft extends Editable {
  key: ConfigKey;
  /** The version that the edit started from. Both are "" if there was none. */
  base: { content: string; md5: string };
  /** Only those that were edited, so that a colleague's change to the others is kept. */
  details: Partial<Details>;
  /** The beta or tag release that was opened for editing. */
  release?: string;
}

const drafts = createStored<Draft[]>("sessionStorage", "drafts", []);
const author = createStored("sessionStorage", "author", "");

const isOf = (key: ConfigKey) => (draft: Draft) =>
  draft.key.namespace === key.namespace && draft.key.group === key.group && draft.key.dataId === key.dataId;
const without = (key: ConfigKey) => drafts.get().filter((draft) => !isOf(key)(draft));

export const useDrafts = drafts.useValue;
export const useDraft = (key: ConfigKey) => useDrafts().find(isOf(key));
export const discardDraft = (key: ConfigKey) => drafts.set(without(key));
export const discardAllDrafts = () => drafts.set([]);

/** One that changes nothing is dropped. That of a release stays, or its next edit would be meant for everyone. */
export function saveDraft(draft: Draft): void {
  const changes = toContent(draft) !== draft.base.content || Object.keys(draft.details).length > 0;
  drafts.set([...without(draft.key), ...(changes || draft.release ? [draft] : [])]);
}

/** One user's drafts are not shown to the next. */
export function claimDrafts(user: string): void {
  if (author.get() === user) return;
  author.set(user);
  discardAllDrafts();
}

export function freshDraft(key: ConfigKey, config: Config | null): Draft {
  const { content = "", md5 = "" } = config ?? {};
  return { key, base: { content, md5 }, details: {}, ...toEditable(content) };
}

/** Moves a draft onto a newer version. Lines that both sides changed are kept twice, between markers. */
export function rebase(draft: Draft, config: Config, [a, b]: [mine: string, theirs: string]) {
  const [base, theirs] = [toEditable(draft.base.content), toEditable(config.content)];
  const lines = ({ text }: Editable) => text.split("\n");
  const { result, conflict } = merge(lines(draft), lines(base), lines(theirs), { label: { a, b } });
  const lineEnd = draft.lineEnd === base.lineEnd ? theirs.lineEnd : draft.lineEnd;
  return { conflict, draft: { ...draft, base: freshDraft(draft.key, config).base, text: result.join("\n"), lineEnd } };
}

addEventListener("beforeunload", (event) => {
  if (drafts.get().length > 0) event.preventDefault();
});
