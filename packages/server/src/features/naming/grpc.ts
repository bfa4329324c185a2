import { type ServiceInfo, serviceKey } from "@muster/core";
import {
  BatchInstanceRequest,
  ERROR_CODES,
  InstanceRequest,
  ServiceListRequest,
  ServiceQueryRequest,
  SubscribeServiceRequest,
} from "@muster/protocol";
import { type Access, callerText, ofService } from "../../access/access.ts";
import { compiledParser, parse } from "../../nacos/params.ts";
import { serviceInfoJson } from "../../nacos/service-json.ts";
import { toInstance } from "../../nacos/service-names.ts";
import { CallRefused, type Handler, type Handlers, success } from "../../ports/grpc/responses.ts";
import { namingFuzzyWatch } from "./grpc-fuzzy-watch.ts";
import type { Naming } from "./naming.ts";

const parseInstance = compiledParser(InstanceRequest);
const parseBatch = compiledParser(BatchInstanceRequest);
const parseQuery = compiledParser(ServiceQueryRequest);

const REGISTERED = success("InstanceResponse", { type: "registerInstance" });

function serviceOf(request: { namespace: string; groupName: string; serviceName: string }, access: Access) {
  const name = { namespace: request.namespace, group: request.groupName, name: request.serviceName };
  access.require(ofService(name));
  return { name, key: serviceKey(name) };
}

function unknownType(type: string, expected: string): CallRefused {
  return new CallRefused(
    ERROR_CODES.invalidParam,
    `Unsupported request type ${JSON.stringify(type.slice(0, 64))}; expected ${expected}.`,
  );
}

const serviceInfo = (info: ServiceInfo) => `"serviceInfo":${serviceInfoJson(info, "bare")}`;

/** The Rust SDK cannot parse a failure without one. No SDK applies it. */
const emptyFields = JSON.parse(
  `{${serviceInfo({ service: "##@@", clusters: "", hosts: [], isProtected: false, stamp: 0 })}}`,
);

function readInstanceRequest(body: unknown, access: Access) {
  const request = parseInstance(body);
  const { type } = request;
  if (type !== "registerInstance" && type !== "deregisterInstance")
    throw unknownType(type, "registerInstance or deregisterInstance");
  const { name, key } = serviceOf(request, access);
  return { type, key, instance: toInstance(request.instance, name) };
}

export function namingHandlers(naming: Naming): Handlers {
  const { registry } = naming;
  const { connections, directory } = naming.node;

  const refused: NonNullable<Handler["refused"]> = (caller, reason, readBody) =>
    naming.refusals.record(caller, reason, () => {
      const body = readBody();
      if (!body) return undefined;
      const { type, namespace, groupName: group, serviceName: service, instance, instances } = body;
      const action = type === "deregisterInstance" ? "Deregistration" : "Registration";
      return { action, namespace, group, service, instances: Array.isArray(instances) ? instances : [instance] };
    });

  return {
    InstanceRequest: {
      refused,
      response: "InstanceResponse",
      handle({ body, connection, access }) {
        const { type, key, instance } = readInstanceRequest(body, access);
        if (type === "deregisterInstance")
          return registry.deregisterOn(connection, key, instance)?.then(() => ({ type })) ?? { type };
        registry.registerOn(connection, key, instance);
        return REGISTERED;
      },
    },

    BatchInstanceRequest: {
      refused,
      response: "BatchInstanceResponse",
      async handle({ body, connection, access }) {
        const request = parseBatch(body);
        if (request.type !== "batchRegisterInstance") throw unknownType(request.type, "batchRegisterInstance");
        const { name, key } = serviceOf(request, access);
        const instances = request.instances.map((wire) => toInstance(wire, name));
        await registry.batchRegisterOn(connection, key, instances);
        return { type: request.type };
      },
    },

    PersistentInstanceRequest: {
      refused,
      response: "InstanceResponse",
      async handle({ body, session, access }) {
        const { type, key, instance } = readInstanceRequest(body, access);
        const by = callerText(access.caller.name, session.remoteIp);
        if (type === "registerInstance") await registry.register(key, instance, false, by);
        else await registry.deregister(key, instance, false, by);
        return { type };
      },
    },

    NamingFuzzyWatchRequest: { response: "NamingFuzzyWatchResponse", handle: namingFuzzyWatch(naming).handle },

    ServiceQueryRequest: {
      response: "QueryServiceResponse",
      emptyFields,
      handle({ body, access }) {
        const request = parseQuery(body);
        const filter = { clusters: request.cluster, healthyOnly: request.healthyOnly };
        return serviceInfo(directory.query(serviceOf(request, access).key, filter));
      },
    },

    SubscribeServiceRequest: {
      response: "SubscribeServiceResponse",
      emptyFields,
      handle({ body, connection, access }) {
        const request = parse(SubscribeServiceRequest, body);
        const { key } = serviceOf(request, access);
        if (request.subscribe) return serviceInfo(registry.subscribeOn(connection, key, request.clusters));
        connections.unsubscribe(connection, key);
        return serviceInfo(directory.query(key, { clusters: request.clusters, healthyOnly: false }));
      },
    },

    ServiceListRequest: {
      response: "ServiceListResponse",
      emptyFields: { count: 0, serviceNames: [] },
      handle({ body, access }) {
        const { namespace, groupName, pageNo, pageSize } = parse(ServiceListRequest, body);
        const { count, names } = naming.services.names(namespace, groupName, { pageNo, pageSize }, access);
        return { count, serviceNames: names };
      },
    },
  };
}
