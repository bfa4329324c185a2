import { ApiError } from "@muster/core";
import { names } from "@muster/protocol";
import { z } from "zod";

/** `parse` for a busy route. It compiles the schema on first use, so that a node starts no later. */
export function compiledParser<Schema extends z.ZodType>(schema: Schema): (input: unknown) => z.output<Schema> {
  let compiled: Schema | undefined;
  return (input) => {
    compiled ??= z.compile(schema);
    return parse(compiled, input);
  };
}

/** Parses a caller's input, or refuses it with a message that names the field. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new ApiError("invalid_argument", names.describeIssue(parsed.error));
  return parsed.data;
}

/** V8 makes a piece of this length or more a view of the whole text. */
const VIEW_LENGTH_MIN = 13;

/** A copy of a piece of a request, which can be kept without keeping the whole request alive. */
export function detached(text: string): string {
  return text.length < VIEW_LENGTH_MIN ? text : Buffer.from(text).toString();
}

const LABEL_LENGTH_MAX = 128;

/** What a client says of itself, such as its agent, cut to a size that may be kept and listed. */
export const asLabel = (text = ""): string => detached(text.slice(0, LABEL_LENGTH_MAX));
