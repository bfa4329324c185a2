import { ApiError } from "@muster/core";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { serveRoute } from "../../../operator-route.ts";
import type { Config, Variant } from "../model.ts";
import type { ConfigService } from "../service.ts";
import type { ConfigCalls } from "./endpoints.ts";
import { asked, MUSTER, readActor, readKey } from "./params.ts";

function releaseJson({ variant, betaIps, content, md5, type, modifiedAtMs, modifiedBy }: Config) {
  const audience = variant === "beta" ? { betaIps } : { tag: variant.slice("tag_".length) };
  return { release: variant, ...audience, content, md5, type, modifiedAtMs, modifiedBy };
}

const keyIn = (request: FastifyRequest) => readKey(asked(request, MUSTER));
const actorIn = (request: FastifyRequest) => readActor(asked(request, MUSTER));

/** What Nacos has no route for. */
export function addConfigMuster(app: FastifyInstance, config: ConfigService, calls: ConfigCalls): void {
  serveRoute(app, "rollback", async ({ historyId, casMd5 }, request) => {
    await config.rollback(keyIn(request), historyId, actorIn(request), casMd5);
    return {};
  });

  serveRoute(app, "releases", (_params, request) => ({
    releases: config.grayReleases(keyIn(request)).map(releaseJson),
  }));

  serveRoute(app, "stopRelease", async ({ release }, request) => {
    if (await config.remove(keyIn(request), actorIn(request), release as Variant)) return {};
    throw new ApiError("not_found", `The config has no release named ${release}.`);
  });

  serveRoute(app, "promoteRelease", async ({ release }, request) => {
    await config.promote(keyIn(request), release as Exclude<Variant, "">, actorIn(request));
    return {};
  });

  serveRoute(app, "listeners", ({ ip }, request) =>
    (ip ? calls.listenersAtAddress : calls.listenersOfConfig)(asked(request, MUSTER)),
  );
}
