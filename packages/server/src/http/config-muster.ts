import { ApiError } from "@muster/core";
import type { FastifyInstance, FastifyRequest, HTTPMethods } from "fastify";
import type { Logger } from "pino";
import { z } from "zod";
import type { Config, Variant } from "../config/model.ts";
import { isReleaseName } from "../config/requests.ts";
import type { ConfigService } from "../config/service.ts";
import type { ConfigCalls } from "./config-calls.ts";
import { type Asked, asked, MUSTER, readActor, readKey, readParam } from "./config-params.ts";
import { describeFailure } from "./failures.ts";
import { wholeNumber } from "./params.ts";

const Release = z
  .string("is required")
  .regex(/^[\w.:-]{1,20}$/, "must be beta or tag_<tag>")
  .refine(isReleaseName, "must be beta or tag_<tag>");

function releaseJson({ variant, betaIps, content, md5, type, modifiedAtMs, modifiedBy }: Config) {
  const audience = variant === "beta" ? { betaIps } : { tag: variant.slice("tag_".length) };
  return { release: variant, ...audience, content, md5, type, modifiedAtMs, modifiedBy };
}

/** If Nacos's names for it were ignored, a change meant for one namespace would land in the default one. */
function askedOfMuster(request: FastifyRequest): Asked {
  const ask = asked(request, MUSTER);
  const stray = ["tenant", "namespaceId"].find((name) => ask.params[name]);
  if (stray) throw new ApiError("invalid_argument", `Param '${stray}' is called 'namespace' on this route.`);
  return ask;
}

/** What Nacos has no route for. Answers are plain JSON, and errors are `{code, message}`. */
export function addConfigMuster(app: FastifyInstance, config: ConfigService, calls: ConfigCalls, log: Logger): void {
  function route(method: HTTPMethods, path: string, handle: (ask: Asked) => object): void {
    app.route({
      method,
      url: `/muster/v1/configs${path}`,
      handler: async (request) => handle(askedOfMuster(request)),
      errorHandler(error, request, reply) {
        const { status, ...failure } = describeFailure(error, request, log);
        reply.code(status).send(failure);
      },
    });
  }

  route("POST", "/rollback", async (ask) => {
    await config.rollback(readKey(ask), readParam(ask, "historyId", wholeNumber), readActor(ask));
    return {};
  });

  route("GET", "/releases", (ask) => ({ releases: config.grayReleases(readKey(ask)).map(releaseJson) }));

  route("DELETE", "/releases", async (ask) => {
    const release: Variant = readParam(ask, "release", Release);
    if (await config.remove(readKey(ask), readActor(ask), release)) return {};
    throw new ApiError("not_found", `The config has no release named ${release}.`);
  });

  route("POST", "/releases/promote", async (ask) => {
    await config.promote(readKey(ask), readParam(ask, "release", Release), readActor(ask));
    return {};
  });

  route("GET", "/listeners", (ask) => (ask.params.ip ? calls.listenersAtAddress(ask) : calls.listenersOfConfig(ask)));
}
