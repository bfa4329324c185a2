import { fileURLToPath } from "node:url";
import { ApiError } from "@muster/core";
import Fastify, { type FastifyInstance } from "fastify";
import type { HttpCall } from "../../ports/http/call.ts";
import { WITHOUT_SCHEMAS } from "../../ports/http/http-server.ts";

const ASSET_NAME = /^[\w-]{1,100}\.(js|css|svg|woff2)$/;
const NO_SUCH_FILE = "The console has no such file. Reload the page.";

async function createFileServer(root: string): Promise<FastifyInstance> {
  const files = Fastify(WITHOUT_SCHEMAS);
  // A name holds the hash of its content.
  const caching = { maxAge: "365d", immutable: true };
  await files.register(import("@fastify/static"), { root, prefix: "/assets/", preCompressed: true, ...caching });
  files.setNotFoundHandler((_request, reply) => reply.code(404).send(NO_SUCH_FILE));
  await files.ready();
  return files;
}

/** A running Fastify takes no plugin, so the files have one of their own. Most nodes are never asked, and never load it. */
export function sendAsset(folder: URL) {
  let loading: Promise<FastifyInstance> | undefined;
  return async ({ request, reply, pathParams }: HttpCall): Promise<void> => {
    if (!ASSET_NAME.test(pathParams.name ?? "")) throw new ApiError("not_found", NO_SUCH_FILE);
    loading ??= createFileServer(fileURLToPath(folder));
    const files = await loading;
    reply.hijack().raw.setHeader("x-content-type-options", "nosniff");
    files.routing(request.raw, reply.raw);
  };
}
