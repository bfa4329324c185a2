import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { ApiError } from "@muster/core";
import { ifMissing } from "@muster/store";
import type { HttpCall } from "../../ports/http/call.ts";

/** Not `script-src 'self'`: this origin also serves configs, which are users' text. */
const policy = (nonce: string) =>
  [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'nonce-${nonce}'`,
    "connect-src 'self'",
    // CodeMirror draws its marks of an error with `data:` images.
    "img-src 'self' data:",
    "font-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; ");

export async function sendPage(path: URL, { reply }: HttpCall): Promise<string> {
  const page = await readFile(path, "utf8").catch(ifMissing);
  if (!page) throw new ApiError("not_found", "The console has not been built. Run `npm run build`.");
  const nonce = randomBytes(16).toString("base64");
  reply.type("text/html; charset=utf-8");
  reply.headers({
    "content-security-policy": policy(nonce),
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
  });
  return page.replaceAll("MUSTER_NONCE", nonce);
}
