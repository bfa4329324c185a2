// How Nacos and its SDKs name services and instances.
import { type Address, type Instance, type ServiceKey, type ServiceName, serviceKey } from "@muster/core";
import { withoutBrackets } from "@muster/protocol/address";

/** The service that a call names. */
export type NamedService = ServiceName & { key: ServiceKey };

export function namedService(namespace: string, group: string, name: string): NamedService {
  return { namespace, group, name, key: serviceKey({ namespace, group, name }) };
}

export function groupedName({ group, name }: ServiceName): string {
  return `${group}@@${name}`;
}

/** The two parts of `group@@name`, and nothing for a bare name. */
export function splitGroupedName(text = ""): { group: string; name: string } | undefined {
  const at = text.indexOf("@@");
  return at < 0 ? undefined : { group: text.slice(0, at), name: text.slice(at + 2) };
}

export function instanceId(instance: Instance, service: string): string {
  return instance.id || `${instance.ip}#${instance.port}#${instance.cluster}#${service}`;
}

/** `wanted.ip` has no brackets. Some SDKs register an IPv6 address with them, and some without. */
export function isAt(wanted: { ip: string; port?: number | undefined }, { ip, port }: Address): boolean {
  return port === (wanted.port ?? port) && withoutBrackets(ip) === wanted.ip;
}
