// What the editor and the diff share. Their colours are in styles/pages.css.
import { json } from "@codemirror/lang-json";
import { xml } from "@codemirror/lang-xml";
import { yaml } from "@codemirror/lang-yaml";
import { StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { properties } from "@codemirror/legacy-modes/mode/properties";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { t } from "../language/t.ts";

const LANGUAGES = new Map<string, () => Extension>([
  ["json", json],
  ["yaml", yaml],
  ["xml", xml],
  ["html", xml],
  ["toml", () => StreamLanguage.define(toml)],
  ["properties", () => StreamLanguage.define(properties)],
]);

const PHRASES = [
  "$ unchanged lines",
  "Find",
  "Replace",
  "next",
  "previous",
  "all",
  "match case",
  "regexp",
  "by word",
  "replace",
  "replace all",
  "close",
] as const;

const nonce = document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";

export const shared: Extension = [
  EditorView.cspNonce.of(nonce),
  // By default a CR would be taken for a line end, and lost.
  EditorState.lineSeparator.of("\n"),
  lineNumbers(),
  highlightSpecialChars({ addSpecialChars: /\p{Bidi_Control}/u }),
  syntaxHighlighting(classHighlighter),
];

/** What depends on the config's type and the user's language. */
export const forType = (type: string, label: string): Extension => [
  LANGUAGES.get(type)?.() ?? [],
  EditorState.phrases.of(Object.fromEntries(PHRASES.map((phrase) => [phrase, t(phrase)]))),
  EditorView.contentAttributes.of({ "aria-label": label }),
];
