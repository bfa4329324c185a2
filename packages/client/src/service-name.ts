import { names } from "@muster/protocol";
import { check, type Settings } from "./settings.ts";

/** The fields that name a service in every request. */
export interface ServiceName {
  namespace: string;
  groupName: string;
  serviceName: string;
}

export function readGroup(settings: Settings, options: { group?: string | undefined } | undefined): string {
  return options?.group ? check("group", names.groupName, options.group) : settings.group;
}

export function readServiceName(
  settings: Settings,
  service: string,
  options?: { group?: string | undefined },
): ServiceName {
  const serviceName = check("The service name", names.serviceName, service);
  return { namespace: settings.namespace, groupName: readGroup(settings, options), serviceName };
}

export function serviceKey({ groupName, serviceName }: Omit<ServiceName, "namespace">): string {
  return `${groupName}@@${serviceName}`;
}
