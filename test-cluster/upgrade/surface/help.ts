// Commands, their arguments and their flags, as `--help` lists them.
import { runMuster } from "../../harness/command.ts";
import type { Build } from "../builds.ts";

const FLAG = /^ {2}(?:(-\w), )?(--[\w-]+)(?: ([<[])(\S+)[>\]])?(.*)$/gm;

/** The facts of a command and of those under it. */
export async function helpFacts(build: Build, words: string[] = []): Promise<string[]> {
  const { stdout } = await runMuster([...words, "--help"], build);
  const help = stdout.replace(/\n {3,}/g, " ");
  const facts = ["exists"];

  const usage = /^Usage: .*/.exec(help)?.[0] ?? "";
  const places = usage.match(/<[^>]+>|\[(?!options|command)[^\]]+\]/g) ?? [];
  facts.push(`needs ${places.filter((place) => place.startsWith("<")).length} arguments`);
  facts.push(...places.map((_, at) => `takes argument ${at + 1}`));

  for (const [, short, flag, bracket, value = "", about = ""] of help.matchAll(FLAG)) {
    facts.push(`${flag} takes ${bracket ? "a" : "no"} value`);
    if (short) facts.push(`${short} is ${flag}`);
    // A default of several words is an explanation, whose wording is free to change.
    const fallback = /default: "?([^\s")]+)"?\)/.exec(about)?.[1];
    if (fallback) facts.push(`${flag} defaults to ${fallback}`);
    const choices = value.includes("|") ? value : (/choices: ((?:"\w+"(?:, )?)+)/.exec(about)?.[1] ?? "");
    facts.push(...(choices.match(/\w+/g) ?? []).map((choice) => `${flag} may be ${choice}`));
  }

  const all = facts.map((fact) => `command ${["muster", ...words].join(" ")}: ${fact}`);
  const listed = /^Commands:\n((?: {2}.*\n)+)/m.exec(help)?.[1] ?? "";
  for (const name of listed.match(/(?<=^ {2})[\w-]+/gm) ?? []) {
    if (name !== "help") all.push(...(await helpFacts(build, [...words, name])));
  }
  return all;
}
