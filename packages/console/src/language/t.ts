import { createStored } from "../stored.ts";
import { zh } from "./zh.ts";

type Language = "en" | "zh";
/** The English text is the key, so a text without its Chinese does not compile. */
export type Message = keyof typeof zh;

export const language = createStored<Language>(
  "localStorage",
  "language",
  /^zh/.test(navigator.language) ? "zh" : "en",
);
export const locale = () => (language.get() === "zh" ? "zh-CN" : "en");

/** `{name}` is a value, and `{name|one|many}` is the word that suits that number. */
export function t(message: Message, values: Record<string, string | number> = {}): string {
  const text: string = language.get() === "zh" ? zh[message] : message;
  return text.replace(/\{(\w+)(?:\|([^|}]*)\|([^}]*))?\}/g, (_, name, one, many) => {
    const value = values[name] ?? "";
    if (one !== undefined) return value === 1 ? one : many;
    return typeof value === "number" ? number(value) : visible(value);
  });
}

export const number = (value: number, maximumFractionDigits = 2) =>
  value.toLocaleString(locale(), { maximumFractionDigits });

/** Users' text, with the characters spelled out that would hide, or reorder what is around them. */
export const visible = (text: string) =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\u200b\ufeff]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ["millisecond", 1];
  return Math.floor(ms / size).toLocaleString(locale(), { style: "unit", unit });
}

/** Local time, in the one order that reads the same everywhere. */
export function dateTime(atMs: number): string {
  const offsetMs = new Date(atMs).getTimezoneOffset() * 60_000;
  return new Date(atMs - offsetMs).toISOString().slice(0, 19).replace("T", " ");
}
