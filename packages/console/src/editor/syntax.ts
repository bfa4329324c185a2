// Finds the first fault in a config's text.
import { jsonLanguage } from "@codemirror/lang-json";
import { xmlLanguage } from "@codemirror/lang-xml";
import type { LRLanguage } from "@codemirror/language";
import { parse as parseToml, TomlError } from "smol-toml";
import { parseAllDocuments } from "yaml";

export interface Fault {
  /** From 1. */
  line: number;
  /** The parser's own words, if it has any. */
  message: string;
}

/** Longer text would stall the page at each pause in typing. */
const CHECKED_LENGTH_MAX = 128 * 1024;
const XML_FAULTS = ["MismatchedCloseTag", "MissingCloseTag", "InvalidEntity"];

const lineAt = (text: string, offset: number) => text.slice(0, offset).split("\n").length;

function firstErrorIn(text: string, language: LRLanguage, faultyNodes: string[] = []): number | undefined {
  const cursor = language.parser.parse(text).cursor();
  while (cursor.next()) if (cursor.type.isError || faultyNodes.includes(cursor.name)) return lineAt(text, cursor.from);
  return undefined;
}

const CHECKS: Record<string, (text: string) => Fault | undefined> = {
  json(text) {
    try {
      JSON.parse(text);
      return undefined;
    } catch (error) {
      // Not every browser says where, and some quote the text.
      const message = (error as Error).message.replace(/ in JSON at .*|, (\.\.\.)?".*/s, "");
      return { line: firstErrorIn(text, jsonLanguage) ?? 1, message };
    }
  },

  yaml(text) {
    // Spring puts several documents in one file.
    const [fault] = [...parseAllDocuments(text, { prettyErrors: false })].flatMap(({ errors }) => errors);
    return fault && { line: lineAt(text, fault.pos[0]), message: fault.message };
  },

  toml(text) {
    try {
      parseToml(text, { integersAsBigInt: "asNeeded" });
      return undefined;
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      return { line: error.line, message: error.message.replace(/^Invalid TOML document: |\n.*/gs, "") };
    }
  },

  // Not the browser's parser, whose error page breaks the content security policy.
  xml(text) {
    const line = firstErrorIn(text, xmlLanguage, XML_FAULTS);
    return line ? { line, message: "Not well-formed" } : undefined;
  },

  // The only thing that Java refuses, as in `path=C:\users`.
  properties(text) {
    const isFaulty = (line: string) =>
      !/^\s*[#!]/.test(line) && /\\u(?![\da-fA-F]{4})/.test(line.replaceAll("\\\\", "_"));
    const line = text.split("\n").findIndex(isFaulty) + 1;
    return line ? { line, message: "Malformed \\uXXXX escape" } : undefined;
  },
};

export const isChecked = (type: string, text: string) =>
  Object.hasOwn(CHECKS, type) && text.length <= CHECKED_LENGTH_MAX;

export function findFault(type: string, text: string): Fault | undefined {
  const marker = text.search(/^(<{7}|>{7}) /m);
  if (marker >= 0) return { line: lineAt(text, marker), message: "Unresolved merge conflict" };
  return isChecked(type, text) && text.trim() ? CHECKS[type]?.(text.replace(/^\ufeff/, "")) : undefined;
}
