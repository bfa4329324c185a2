// Serves the console's built files. Each is read when it is asked for, so an idle node holds none.
import { randomBytes } from "node:crypto";
import { open, readFile } from "node:fs/promises";
import { ApiError } from "@muster/core";
import { ifMissing } from "@muster/store";
import type { FastifyInstance } from "fastify";

/** Beside the bundle, in dist/. */
const FOLDER = new URL("./console/", import.meta.url);
const ASSET_NAME = /^[\w-]{1,100}\.(\w+)$/;
const TYPES = new Map([
  ["js", "text/javascript; charset=utf-8"],
  ["css", "text/css; charset=utf-8"],
  ["svg", "image/svg+xml"],
  ["woff2", "font/woff2"],
]);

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

const openAsset = (name: string) => open(new URL(`assets/${name}`, FOLDER)).catch(ifMissing);

export function addConsole(app: FastifyInstance): void {
  app.get("/", async (_request, reply) => {
    const page = await readFile(new URL("index.html", FOLDER), "utf8").catch(ifMissing);
    if (!page) throw new ApiError("not_found", "The console has not been built. Run `npm run build`.");
    const nonce = randomBytes(16).toString("base64");
    reply.type("text/html; charset=utf-8");
    reply.headers({
      "content-security-policy": policy(nonce),
      "cache-control": "no-store",
      "referrer-policy": "same-origin",
    });
    return page.replaceAll("MUSTER_NONCE", nonce);
  });

  app.get<{ Params: { name: string } }>("/assets/:name", async ({ params: { name }, headers }, reply) => {
    const type = TYPES.get(ASSET_NAME.exec(name)?.[1] ?? "");
    const takesGzip = /\bgzip\b(?!;\s*q=0(?![.\d]*[1-9]))/.test(headers["accept-encoding"] ?? "");
    const packed = type && takesGzip ? await openAsset(`${name}.gz`) : undefined;
    const file = type && (packed ?? (await openAsset(name)));
    if (!file) throw new ApiError("not_found", "The console has no such file. Reload the page.");
    if (packed) reply.header("content-encoding", "gzip");
    // A name holds the hash of its content.
    reply.type(type).headers({ "cache-control": "public, max-age=31536000, immutable", vary: "accept-encoding" });
    return file.createReadStream();
  });

  // Where Nacos has its console.
  for (const path of ["/nacos", "/nacos/index.html"]) app.get(path, (_request, reply) => reply.redirect("/"));
}
