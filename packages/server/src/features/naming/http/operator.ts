// The operator routes' work, for all three API versions.

import { ApiError, DEFAULT_BEAT_TIMING, hostAndPort } from "@muster/core";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import type { Auth } from "../../../access/auth.ts";
import { parse } from "../../../nacos/params.ts";
import { CACHE_MILLIS } from "../../../nacos/service-json.ts";
import { accessOf, flag, type Params, requiredFlag } from "../../../ports/http/call.ts";
import { admitAs } from "../../../ports/http/guard.ts";
import type { Naming } from "../naming.ts";
import { namingMetrics } from "./counts.ts";
import { readAddress } from "./params.ts";

const Metrics = z.object({ onlyStatus: flag(true) });
const Switch = z.object({ entry: z.string("is required"), debug: flag(false) });
const SwitchValue = z.object({ value: requiredFlag });

export function createOperatorCalls({ node, switches }: Naming, auth: Auth) {
  return {
    /** Anyone may ask for the status, which SDKs probe without credentials. */
    async metrics(params: Params, request: FastifyRequest) {
      if (parse(Metrics, params).onlyStatus) return { status: "UP" };
      await admitAs("admin", request, auth);
      return { status: "UP", ...namingMetrics(node) };
    },
    responsible: (params: Params) => ({
      responsibleServer: node.membership.responsibleFor(hostAndPort(readAddress(params))),
    }),

    switches: () => ({
      ...switches.values,
      clientBeatInterval: DEFAULT_BEAT_TIMING.intervalMs,
      defaultPushCacheMillis: CACHE_MILLIS,
      lightBeatEnabled: true,
      distroEnabled: true,
      checkTimes: 3,
    }),

    setSwitch(params: Params): Promise<void> {
      const { entry, debug } = parse(Switch, params);
      accessOf(params).note(`switch ${entry.slice(0, 64)}`);
      return switches.set(entry, () => parse(SwitchValue, params).value, debug);
    },
  };
}

/** For a route that makes sense only for Nacos's own workings. */
export const notHere = (reason: string) => (): never => {
  throw new ApiError("unimplemented", `Not supported: ${reason}`);
};

export const NO_LOG_LEVELS = notHere("Muster has one log, whose level --log-level sets.");
