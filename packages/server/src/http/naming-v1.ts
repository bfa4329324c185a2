import { ApiError, type HeartbeatCall, type HeartbeatResult, hostAndPort, type Node } from "@muster/core";
import { names } from "@muster/protocol";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { checkBeatTiming, groupedName, instanceId, persistentUnsupported } from "../naming/instances.ts";
import { namingMetrics } from "../naming/metrics.ts";
import { serviceInfoJson } from "../naming/service-json.ts";
import { parse } from "../parse.ts";
import { isEphemeral, readAddress, readFullBeat, readInstance, readService } from "./naming-params.ts";
import { flag, trimmedParams, wholeNumber } from "./params.ts";

const BASE = "/nacos/v1/ns";
const BEAT_CODES = { ok: 10200, notFound: 20404 };

const ListFilter = z.object({ clusters: names.clusterList, healthyOnly: flag(false) });
const Metrics = z.object({ onlyStatus: flag(true) });
const ServiceList = z.object({
  namespaceId: names.namespaceId,
  groupName: names.groupName,
  pageNo: wholeNumber,
  pageSize: wholeNumber,
});

/** Nacos's v1 routes for ephemeral instances. */
export function addNamingV1(app: FastifyInstance, node: Node): void {
  const { directory, membership } = node;

  function atOwner(call: HeartbeatCall): Promise<HeartbeatResult> {
    return new Promise((resolve, reject) => {
      node.heartbeatCall(call, (outcome) => (outcome instanceof ApiError ? reject(outcome) : resolve(outcome)));
    });
  }

  app.post(`${BASE}/instance`, async (request) => {
    const params = trimmedParams(request);
    const service = readService(params).key;
    const instance = readInstance(params);
    if (!isEphemeral(params)) throw persistentUnsupported();
    checkBeatTiming(instance);
    await atOwner({ kind: "register", service, instance });
    return "ok";
  });

  app.delete(`${BASE}/instance`, async (request) => {
    const params = trimmedParams(request);
    const call = { kind: "deregister", service: readService(params).key, instance: readAddress(params) } as const;
    if (!isEphemeral(params)) throw persistentUnsupported();
    await atOwner(call);
    return "ok";
  });

  app.put(`${BASE}/instance/beat`, async (request) => {
    const params = trimmedParams(request);
    const service = readService(params).key;
    const instance = params.beat ? readFullBeat(params.beat, params) : readAddress(params);
    checkBeatTiming(instance);
    const { found, intervalMs } = await atOwner({ kind: params.beat ? "full-beat" : "light-beat", service, instance });
    return {
      clientBeatInterval: intervalMs,
      code: found ? BEAT_CODES.ok : BEAT_CODES.notFound,
      lightBeatEnabled: true,
    };
  });

  app.get(`${BASE}/instance`, (request, reply) => {
    const params = trimmedParams(request);
    const service = readService(params);
    const name = groupedName(service);
    const { ip, port, cluster } = readAddress(params);
    const inCluster = directory.instances(service.key).filter((instance) => instance.cluster === cluster);
    if (inCluster.length === 0)
      throw new ApiError("not_found", `no ips found for cluster ${cluster} in service ${name}`);
    const found = inCluster.find((instance) => instance.ip === ip && instance.port === port);
    if (!found) throw new ApiError("not_found", "no matched ip found!");
    const { weight, healthy } = found;
    const fields = {
      service: name,
      ip,
      port,
      clusterName: cluster,
      weight,
      healthy,
      instanceId: instanceId(found, name),
    };
    reply.send({ ...fields, metadata: JSON.parse(found.metadata) });
  });

  app.get(`${BASE}/instance/list`, (request, reply) => {
    const params = trimmedParams(request);
    const info = directory.query(readService(params).key, parse(ListFilter, params));
    reply.type("application/json").send(serviceInfoJson(info, "grouped"));
  });

  app.get(`${BASE}/service/list`, (request, reply) => {
    const { namespaceId, groupName, pageNo, pageSize } = parse(ServiceList, trimmedParams(request));
    const { count, names } = directory.serviceNames(namespaceId, groupName, pageNo, pageSize);
    reply.send({ count, doms: names });
  });

  for (const operator of [`${BASE}/operator`, `${BASE}/ops`]) {
    app.get(`${operator}/metrics`, (request, reply) => {
      const { onlyStatus } = parse(Metrics, trimmedParams(request));
      reply.send({ status: "UP", ...(onlyStatus ? {} : namingMetrics(node)) });
    });

    app.get(`${operator}/distro/client`, (request, reply) => {
      reply.send({ responsibleServer: membership.responsibleFor(hostAndPort(readAddress(trimmedParams(request)))) });
    });
  }

  app.all(`${BASE}/*`, ({ method, url }) => {
    throw new ApiError("unimplemented", `no such api:${method}:${url.split("?")[0]}`);
  });
}
