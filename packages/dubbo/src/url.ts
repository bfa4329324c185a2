import { isIPv6 } from "node:net";
import { withoutBrackets } from "@muster/protocol/address";
import { DubboError, quote } from "./errors.ts";

export interface DubboUrlParts {
  protocol: string;
  host: string;
  /** 0, the default, means none. */
  port?: number | undefined;
  /** Without the leading slash. */
  path?: string | undefined;
  username?: string | undefined;
  password?: string | undefined;
  /** A parameter that is `undefined` is left out. */
  parameters?: Readonly<Record<string, string | number | boolean | undefined>> | undefined;
}

const SECRET_PARAMETER = /(password|secret.?key|access.?key|token)$/i;

/** An immutable URL in Dubbo's notation, in which nothing is percent-encoded. */
export class DubboUrl {
  readonly protocol: string;
  readonly host: string;
  readonly port: number;
  readonly path: string;
  readonly username: string;
  readonly password: string;
  readonly parameters: Readonly<Record<string, string>>;

  /** Throws if the parts would not read back the same from the URL's text. */
  constructor({ protocol, host, port = 0, path = "", username = "", password = "", parameters = {} }: DubboUrlParts) {
    this.protocol = protocol;
    this.host = host;
    this.port = port;
    this.path = path;
    this.username = username;
    this.password = password;
    const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
    const trimmed = Object.fromEntries(given.map(([key, value]) => [key, String(value).trim()]));
    this.parameters = Object.freeze(Object.setPrototypeOf(trimmed, null));
    const fault = findFault(this);
    if (fault)
      throw new DubboError("invalid", `${quote(`${protocol}://${host}/${path}`)} is not a Dubbo URL: ${fault}.`);
    Object.freeze(this);
  }

  /** Reads `protocol://[user[:password]@]host[:port][/path][?key=value&…]`. */
  static parse(text: string): DubboUrl {
    const [body, query] = cut(text.trim(), "?");
    const [protocol, rest] = cut(cut(body, "#")[0], "://");
    const [authority, path] = cut(rest, "/");
    const at = authority.lastIndexOf("@");
    const [username, password] = cut(authority.slice(0, Math.max(at, 0)), ":");
    const pairs = query.split(/[&;]/).map((pair) => cut(pair, "="));
    const parameters = Object.fromEntries(pairs.map(([key, value]) => [key.trim(), value]).filter(([key]) => key));
    const parts = { protocol, username, password, ...splitAddress(authority.slice(at + 1)), path, parameters };
    // Checked here as well, since the parts of a malformed URL may be pieces of its password.
    const fault = body.includes("://") ? findFault(parts) : 'it lacks "protocol://"';
    if (fault) throw new DubboError("invalid", `${quote(text)} is not a Dubbo URL: ${fault}.`);
    return new DubboUrl(parts);
  }

  /** `host:port`, or the host alone. */
  get address(): string {
    return joinAddress(this);
  }

  /** The `interface` parameter, or else the path. */
  get interface(): string {
    return this.parameter("interface") || this.path;
  }

  /** One name in a record, and perhaps a list in a subscription. */
  get category(): string {
    return this.parameter("category") || "providers";
  }

  /** `[group/]interface[:version]` */
  get serviceKey(): string {
    const [group, version] = [this.parameter("group"), this.parameter("version")];
    return `${group ? `${group}/` : ""}${this.interface}${version ? `:${version}` : ""}`;
  }

  /** The value of `key`, or else of `default.key`. */
  parameter(key: string): string | undefined {
    return this.parameters[key] ?? this.parameters[`default.${key}`];
  }

  /** A changed copy. Parameters are merged, and `undefined` removes one. */
  with(changes: Partial<DubboUrlParts>): DubboUrl {
    return new DubboUrl({ ...this, ...changes, parameters: { ...this.parameters, ...changes.parameters } });
  }

  /** The text that identifies a record, credentials included. */
  toFullString(): string {
    const user = this.password ? `${this.username}:${this.password}` : this.username;
    return format(this, user && `${user}@`, Object.keys(this.parameters));
  }

  /** The text without credentials, for logs. */
  toString(): string {
    const keys = Object.keys(this.parameters).filter((key) => !SECRET_PARAMETER.test(key));
    return format(this, "", keys);
  }

  toJSON(): string {
    return this.toString();
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `DubboUrl ${JSON.stringify(this)}`;
  }
}

export const toUrl = (url: DubboUrl | string): DubboUrl => (typeof url === "string" ? DubboUrl.parse(url) : url);

/** As in Java, any value but "true" is false. */
export function flag(url: DubboUrl, key: string, fallback: boolean): boolean {
  const value = url.parameter(key);
  return value ? value.toLowerCase() === "true" : fallback;
}

export const isDynamic = (record: DubboUrl): boolean => flag(record, "dynamic", true);

/** Reads a numeric setting of a registry's address. */
export function integer(address: DubboUrl, key: string, fallback: number, min: number): number {
  const text = address.parameter(key);
  if (!text) return fallback;
  // Timers take no more than this.
  const max = 2 ** 31 - 1;
  if (/^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new DubboError("invalid", `The setting ${key} is ${quote(text)}. Give a whole number from ${min} to ${max}.`);
}

export const timeoutOf = (address: DubboUrl): number => integer(address, "timeout", 5_000, 1);

function cut(text: string, separator: string): [before: string, after: string] {
  const index = text.indexOf(separator);
  return index < 0 ? [text, ""] : [text.slice(0, index), text.slice(index + separator.length)];
}

const joinAddress = ({ host, port }: { host: string; port: number }) => (port ? `${host}:${port}` : host);

function splitAddress(address: string): { host: string; port: number } {
  const [, host, port] = /^(.*):(\d+)$/s.exec(address) ?? [];
  // Java writes IPv6 hosts without brackets, so the last group may look like a port.
  const isHostAlone = host === undefined || (isIPv6(address) && !isIPv6(host));
  return isHostAlone ? { host: address, port: 0 } : { host, port: Number(port) };
}

function format(url: DubboUrl, user: string, keys: string[]): string {
  const query = keys.sort().map((key) => `${key}=${url.parameters[key]}`);
  const path = url.path && `/${url.path}`;
  return `${url.protocol}://${user}${url.address}${path}${query.length > 0 ? "?" : ""}${query.join("&")}`;
}

function findFault(url: Pick<DubboUrl, keyof DubboUrlParts>): string | undefined {
  const { protocol, host, port, path, username, password, parameters } = url;
  if (!/^[a-z][\w+.-]*$/i.test(protocol ?? "")) return "its protocol must be a name such as dubbo";
  if (!host) return "it has no host";
  const isPort = Number.isInteger(port) && port >= 0 && port <= 65_535;
  if (!isPort || (host.includes(":") && !isIPv6(withoutBrackets(host))))
    return "its port must be a number from 0 to 65535, after one host";
  if (/[\s\p{Cc}/?#@]/u.test(host)) return "its host may not hold white space or any of / ? # @";
  if (splitAddress(joinAddress(url)).host !== host) return "this IPv6 host needs brackets";
  if (/[\s\p{Cc}?#]/u.test(path)) return "its path may not hold white space, ? or #";
  if (/[:/?#]/.test(username) || /[/?#]/.test(password))
    return "its credentials may not hold any of / ? #, nor its user a colon";
  for (const [key, value] of Object.entries(parameters)) {
    if (!key || key !== key.trim() || /[&;=]/.test(key)) return `${quote(key)} cannot name a parameter`;
    if (/[&;]/.test(String(value))) return `the parameter ${quote(key)} may not hold & or ;`;
  }
  return undefined;
}
