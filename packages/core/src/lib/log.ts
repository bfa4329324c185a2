type Write = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino's logger that `core` uses. */
export interface Log {
  info: Write;
  warn: Write;
  error: Write;
}
