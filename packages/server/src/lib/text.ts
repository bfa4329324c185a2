/** V8 makes a piece of this length or more a view of the whole text. */
const VIEW_LENGTH_MIN = 13;

/** A copy of a piece of a request, which can be kept without keeping the whole request alive. */
export function detached(text: string): string {
  return text.length < VIEW_LENGTH_MIN ? text : Buffer.from(text).toString();
}

const LABEL_LENGTH_MAX = 128;

/** What a client says of itself, such as its agent, cut to a size that may be kept and listed. */
export const asLabel = (text = ""): string => detached(text.slice(0, LABEL_LENGTH_MAX));

export const commaList = (text = ""): string[] => text.split(",").flatMap((one) => one.trim() || []);
