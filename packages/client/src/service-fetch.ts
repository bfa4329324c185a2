import { isIPv6 } from "node:net";
import { joinHostPort } from "@muster/protocol/address";
import type { Client } from "./client-types.ts";
import { MusterError } from "./errors.ts";
import { FETCH_TRIES_MAX } from "./limits.ts";
import type { Instance } from "./types.ts";

type Pick = (service: string, signal: AbortSignal | undefined, avoid: Instance[]) => Promise<Instance>;

/** Read from the text, because `URL` would put the service's name in lower case. */
const SERVICE_URL = /^(https?):\/\/([^/\\?#@:]+)([/?#].*)?$/is;
/** After these, the request cannot have reached the instance, so any method is safe to send to another. */
const NEVER_SENT = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ENOTFOUND", "UND_ERR_CONNECT_TIMEOUT"];

function hostOf({ ip, port }: Instance): string {
  // A registry takes any text as an ip, and some would change the URL's path or credentials.
  if (isIPv6(ip) || /^([\w.-]+|\[[\da-f:.]+\])$/i.test(ip)) return joinHostPort(ip, port);
  throw new MusterError("no_instance", `An instance's ip, ${JSON.stringify(ip)}, is not a host name or address.`);
}

export function createFetch(pick: Pick): Client["fetch"] {
  return async (input, init) => {
    const request = input instanceof Request ? input : undefined;
    const [, scheme, service, rest = ""] = SERVICE_URL.exec(request?.url ?? String(input)) ?? [];
    if (!service) {
      throw new MusterError("invalid_argument", "The URL must be http(s)://<service>/…, with no port or credentials.");
    }
    const signal = init?.signal ?? request?.signal;
    const isStream = init?.body ? Symbol.asyncIterator in Object(init.body) : Boolean(request?.body);
    const tried: Instance[] = [];
    let failure: unknown;
    for (;;) {
      const instance = await pick(service, signal, tried).catch((error) =>
        Promise.reject(signal?.reason ?? failure ?? error),
      );
      const url = `${scheme}://${hostOf(instance)}${rest}`;
      try {
        return await fetch(request ? new Request(url, request) : url, init);
      } catch (error) {
        const { code = "", syscall } = ((error as Error | undefined)?.cause ?? {}) as NodeJS.ErrnoException;
        const neverSent = NEVER_SENT.includes(code) && syscall !== "read" && syscall !== "write";
        if (!neverSent || isStream || tried.push(instance) >= FETCH_TRIES_MAX) throw error;
        failure = error;
      }
    }
  };
}
