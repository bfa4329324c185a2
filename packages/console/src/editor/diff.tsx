import { MergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { useEffect, useRef } from "react";
import { t } from "../language/t.ts";
import { Notice } from "../ui/states.tsx";
import { forType, shared } from "./extensions.ts";
import { toEditable } from "./line-ends.ts";

interface DiffProps {
  type: string;
  before: string;
  after: string;
  labels: [before: string, after: string];
}

/** Past it, the diff gets coarser rather than slower. */
const DIFF_TIMEOUT_MS = 500;
const LINE_END_NAMES = { "\n": "LF", "\r\n": "CRLF" };

export function Diff({ type, before, after, labels: [beforeLabel, afterLabel] }: DiffProps) {
  const parent = useRef<HTMLDivElement>(null);
  const [a, b] = [toEditable(before), toEditable(after)];
  const endsDiffer = a.lineEnd !== b.lineEnd && before.includes("\n") && after.includes("\n");

  useEffect(() => {
    const side = (doc: string, label: string) => ({
      doc,
      extensions: [shared, forType(type, label), EditorState.readOnly.of(true), EditorView.lineWrapping],
    });
    const view = new MergeView({
      parent: parent.current as HTMLElement,
      a: side(a.text, beforeLabel),
      b: side(b.text, afterLabel),
      highlightChanges: Boolean(a.text && b.text),
      collapseUnchanged: { margin: 4, minSize: 8 },
      diffConfig: { scanLimit: 10_000, timeout: DIFF_TIMEOUT_MS },
    });
    return () => view.destroy();
  }, [a.text, b.text, type, beforeLabel, afterLabel]);

  const ends = { from: LINE_END_NAMES[a.lineEnd], to: LINE_END_NAMES[b.lineEnd] };
  return (
    <>
      {before === after && <Notice tone="info">{t("The content is the same.")}</Notice>}
      {endsDiffer && <Notice tone="warn">{t("The line ends change from {from} to {to}.", ends)}</Notice>}
      <div className="diff">
        <header>
          <span>{beforeLabel}</span>
          <span>{afterLabel}</span>
        </header>
        <div ref={parent} />
      </div>
    </>
  );
}
