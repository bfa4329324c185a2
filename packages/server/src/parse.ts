import { ApiError } from "@muster/core";
import { names } from "@muster/protocol";
import type { z } from "zod";

/** Parses a caller's input, or refuses it with a message that names the field. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new ApiError("invalid_argument", names.describeIssue(parsed.error));
  return parsed.data;
}
