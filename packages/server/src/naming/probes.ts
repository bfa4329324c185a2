import { request } from "node:http";
import { connect } from "node:net";
import type { HealthChecker } from "./settings.ts";

/** `failed` is certain, and counts at once. `unsure` may be a passing overload, and counts only if it repeats. */
export type Verdict = "passed" | "failed" | "unsure";

const TIMEOUT_MS = 1_000;
const BUSY_STATUSES = [302, 503];

const ofError = ({ code }: NodeJS.ErrnoException): Verdict => (code === "ECONNREFUSED" ? "failed" : "unsure");

function headersOf(text: string): Record<string, string> {
  const split = (header: string) => [
    header.slice(0, header.indexOf(":")).trim(),
    header.slice(header.indexOf(":") + 1).trim(),
  ];
  return Object.fromEntries(text ? text.split("|").map(split) : []);
}

/** One probe on a connection of its own. It follows no redirect, and reads no body. */
export function probe(checker: HealthChecker, host: string, port: number): Promise<Verdict> {
  return new Promise<Verdict>((resolve) => {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const finish = (verdict: Verdict) => {
      attempt.destroy();
      resolve(verdict);
    };
    const attempt =
      checker.type === "HTTP"
        ? request({
            host,
            port,
            path: checker.path.replace(/^\/?/, "/"),
            headers: headersOf(checker.headers),
            agent: false,
            signal,
          })
            .on("response", ({ statusCode = 0 }) => {
              const otherwise = BUSY_STATUSES.includes(statusCode) ? "unsure" : "failed";
              finish(statusCode === checker.expectedResponseCode ? "passed" : otherwise);
            })
            .end()
        : connect({ host, port, signal }, () => finish("passed"));
    attempt.on("error", (error: Error) => finish(ofError(error))).on("close", () => resolve("unsure"));
  }).catch(() => "failed");
}
