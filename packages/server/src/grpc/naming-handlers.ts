import { type Node, type ServiceInfo, serviceKey } from "@muster/core";
import {
  BatchInstanceRequest,
  ERROR_CODES,
  InstanceRequest,
  ServiceListRequest,
  ServiceQueryRequest,
  SubscribeServiceRequest,
} from "@muster/protocol";
import { checkBeatTiming, persistentUnsupported, toInstance } from "../naming/instances.ts";
import { serviceInfoJson } from "../naming/service-json.ts";
import { parse } from "../parse.ts";
import { CallRefused, type Handlers } from "./dispatch.ts";

function serviceOf(request: { namespace: string; groupName: string; serviceName: string }) {
  const name = { namespace: request.namespace, group: request.groupName, name: request.serviceName };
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

export function namingHandlers({ connections, directory }: Node): Handlers {
  return {
    InstanceRequest: {
      response: "InstanceResponse",
      handle({ body, connection }) {
        const request = parse(InstanceRequest, body);
        const { name, key } = serviceOf(request);
        const instance = toInstance(request.instance, name);
        if (request.type === "registerInstance") {
          checkBeatTiming(instance);
          connections.register(connection, key, [instance]);
        } else if (request.type === "deregisterInstance") {
          connections.deregister(connection, key, instance);
        } else {
          throw unknownType(request.type, "registerInstance or deregisterInstance");
        }
        return { type: request.type };
      },
    },

    BatchInstanceRequest: {
      response: "BatchInstanceResponse",
      handle({ body, connection }) {
        const request = parse(BatchInstanceRequest, body);
        if (request.type !== "batchRegisterInstance") throw unknownType(request.type, "batchRegisterInstance");
        const { name, key } = serviceOf(request);
        connections.register(
          connection,
          key,
          request.instances.map((wire) => toInstance(wire, name)),
        );
        return { type: request.type };
      },
    },

    PersistentInstanceRequest: {
      response: "InstanceResponse",
      handle() {
        throw persistentUnsupported();
      },
    },

    ServiceQueryRequest: {
      response: "QueryServiceResponse",
      emptyFields,
      handle({ body }) {
        const request = parse(ServiceQueryRequest, body);
        const filter = { clusters: request.cluster, healthyOnly: request.healthyOnly };
        return serviceInfo(directory.query(serviceOf(request).key, filter));
      },
    },

    SubscribeServiceRequest: {
      response: "SubscribeServiceResponse",
      emptyFields,
      handle({ body, connection }) {
        const request = parse(SubscribeServiceRequest, body);
        const { key } = serviceOf(request);
        if (request.subscribe) return serviceInfo(connections.subscribe(connection, key, request.clusters));
        connections.unsubscribe(connection, key);
        return serviceInfo(directory.query(key, { clusters: request.clusters, healthyOnly: false }));
      },
    },

    ServiceListRequest: {
      response: "ServiceListResponse",
      emptyFields: { count: 0, serviceNames: [] },
      handle({ body }) {
        const { namespace, groupName, pageNo, pageSize } = parse(ServiceListRequest, body);
        const { count, names } = directory.serviceNames(namespace, groupName, pageNo, pageSize);
        return { count, serviceNames: names };
      },
    },
  };
}
