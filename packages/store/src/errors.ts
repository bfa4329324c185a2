import { ApiError } from "@muster/core";

/** The database cannot be used just now. The message holds no part of the URL's password. */
export class DatabaseError extends ApiError {
  /** Waiting will not help: a wrong password, say, or a file that is no database. */
  readonly misconfigured: boolean;

  constructor(message: string, misconfigured = false) {
    super("unavailable", message);
    this.misconfigured = misconfigured;
  }
}

/** A node must not start on this: a bad URL, or data in a format that it does not know. */
export class UnusableStore extends DatabaseError {}
