import { ApiError } from "@muster/core";
import type { FastifyInstance, HTTPMethods } from "fastify";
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

/** What Nacos has no route for. Answers are plain JSON, and errors are `{code, message}`. */
export function addConfigMuster(app: FastifyInstance, config: ConfigService, calls: ConfigCalls, log: Logger): void {
  function route(method: HTTPMethods, path: string, handle: (ask: Asked) => object): void {
    app.route({
      method,
      url: `/muster/v1/configs${path}`,
      handler: async (request) => handle(asked(request, MUSTER)),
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
