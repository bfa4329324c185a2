import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { ApiError } from "@muster/core";

const hostOf = (url: string) => (URL.canParse(url) ? new URL(url) : undefined);

/**
 * With auth off, the user's browser can reach this node, and so could any page that it shows. A page of another origin
 * is known by the headers that browsers add. A page whose own name was pointed at this node is known by `Host`.
 */
export function checkOrigin(
  headers: IncomingHttpHeaders,
  isOurName: (name: string) => boolean,
  onLoopback: boolean,
): void {
  const { origin, host = "", "sec-fetch-site": site, "sec-fetch-dest": destination } = headers;
  const isElsewhere = (site === "cross-site" || site === "same-site") && destination !== "document";
  if (
    isElsewhere ||
    (origin !== undefined && hostOf(origin)?.host !== hostOf(`${hostOf(origin)?.protocol}//${host}`)?.host) ||
    origin === "null"
  ) {
    throw new ApiError("forbidden", "A web page of another origin may not call this node.");
  }
  // On a network, SDKs come by any name that DNS gives this node, and only a browser's request is in doubt.
  if (!onLoopback && !headers["user-agent"]?.startsWith("Mozilla/") && (headers["accept-language"] ?? "*") === "*")
    return;
  const name = host.replace(/:\d*$/, "").toLowerCase();
  if (name === "" || isIP(name.replace(/^\[|]$/g, "")) || /(^|\.)localhost$/.test(name) || isOurName(name)) return;
  throw new ApiError(
    "forbidden",
    "This node does not know itself by that host name. Add it to --allowed-hosts, or turn auth on.",
  );
}
