/** Gives the value, and fails if there is none, as with an index past the end of a list. */
export function present<T>(value: T | null | undefined): T {
  if (value === undefined || value === null) throw new Error("A value that the harness relies on is missing.");
  return value;
}
