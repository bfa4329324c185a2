// The config routes of Muster's own API: what Nacos has no route for.
import { ApiError } from "@muster/core";
import { read, write } from "../../../access/endpoint.ts";
import { operatorRoute } from "../../../operator-route.ts";
import type { HttpCall } from "../../../ports/http/call.ts";
import type { Route } from "../../../ports/http/route.ts";
import type { Question, TakeCensus } from "../census.ts";
import type { Config, Variant } from "../model.ts";
import type { ConfigService } from "../operations.ts";
import { ofConfig } from "../requests.ts";
import { MUSTER, oneConfig, readActor, readAddressQuestion, readConfig } from "./params.ts";

const named = oneConfig(MUSTER);

function releaseJson({ variant, betaIps, content, md5, type, modifiedAtMs, modifiedBy }: Config) {
  const audience = variant === "beta" ? { betaIps } : { tag: variant.slice("tag_".length) };
  return { release: variant, ...audience, content, md5, type, modifiedAtMs, modifiedBy };
}

export function musterRoutes(config: ConfigService, takeCensus: TakeCensus): Route[] {
  return [
    operatorRoute("rollback", {
      need: write(named),
      audit: true,
      async handle(call, { key }) {
        await config.rollback(key, call.input.historyId, readActor(call), call.input.casMd5);
        return {};
      },
    }),

    operatorRoute("releases", {
      need: read(named),
      handle: (_call, { key }) => ({ releases: config.grayReleases(key).map(releaseJson) }),
    }),

    operatorRoute("stopRelease", {
      need: write(named),
      audit: true,
      async handle(call, { key }) {
        const { release } = call.input;
        if (await config.remove(key, readActor(call), release as Variant)) return {};
        throw new ApiError("not_found", `The config has no release named ${release}.`);
      },
    }),

    operatorRoute("promoteRelease", {
      need: write(named),
      audit: true,
      async handle(call, { key }) {
        await config.promote(key, call.input.release as Variant, readActor(call));
        return {};
      },
    }),

    operatorRoute("listeners", {
      need: read({
        find: ({ params }: HttpCall): Question =>
          params.ip ? readAddressQuestion(params, MUSTER) : { key: readConfig(params, MUSTER).key },
        scopeOf: (question) => ("key" in question ? ofConfig(question.key) : "admin"),
      }),
      handle: (_call, question) => takeCensus(question),
    }),
  ];
}
