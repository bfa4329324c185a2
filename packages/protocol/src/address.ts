// The brackets of an IPv6 address. The console runs this in the browser, so it imports nothing.

/** The host as a URL spells it. Some SDKs register an IPv6 address with its brackets, which are then kept. */
export const withBrackets = (host: string): string =>
  host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;

/** The host as a socket takes it. */
export const withoutBrackets = (host: string): string =>
  host.startsWith("[") && host.endsWith("]") ? host.slice(1, -1) : host;

export const joinHostPort = (host: string, port: number): string => `${withBrackets(host)}:${port}`;
