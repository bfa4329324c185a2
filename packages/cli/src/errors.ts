/** A failure that the user can mend. Its message names the cause, so it is shown without a stack trace. */
export class CommandError extends Error {}

const QUOTED_LENGTH_MAX = 200;

/** Escapes what a terminal would obey or hide, such as colour codes and zero-width spaces. */
export function printable(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, (char) => `\\u${char.codePointAt(0)?.toString(16).padStart(4, "0")}`);
}

/** Shows a user's text inside a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > QUOTED_LENGTH_MAX ? `${text.slice(0, QUOTED_LENGTH_MAX)}…` : text);
}
