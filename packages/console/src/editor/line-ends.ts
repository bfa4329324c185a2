// The editor works on LF. Content goes in and comes out with the line ends that it had.

export type LineEnd = "\n" | "\r\n";

export interface Editable {
  text: string;
  lineEnd: LineEnd;
}

/** Where line ends are mixed, each CR stays in the text, and the editor shows it. */
export function toEditable(content: string): Editable {
  const isCrlf = content.includes("\r\n") && !/(?<!\r)\n/.test(content);
  return isCrlf ? { text: content.replaceAll("\r\n", "\n"), lineEnd: "\r\n" } : { text: content, lineEnd: "\n" };
}

export const toContent = ({ text, lineEnd }: Editable) => text.replaceAll("\n", lineEnd);
