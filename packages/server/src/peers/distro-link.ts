// Carries `core`'s Distro messages over peer calls.
import type { Node, PeerTransport } from "@muster/core";
import { decodeRequest, decodeResponse, encodeRequest, encodeResponse } from "./codec.ts";
import { isRefusal, type PeerClient } from "./peer-client.ts";
import type { PeerRoutes } from "./peer-server.ts";
import { DISTRO_PATH } from "./wire.ts";

export function distroTransport(peers: PeerClient): PeerTransport {
  return {
    send(member, request, timeoutMs, done) {
      peers
        .call(member, DISTRO_PATH, encodeRequest(request), timeoutMs, decodeResponse)
        .then(done, (error) => done(isRefusal(error) ? "refused" : "silent"));
    },
  };
}

export function distroRoutes(node: Node): PeerRoutes {
  return { [DISTRO_PATH]: (body) => encodeResponse(node.receive(decodeRequest(body))) };
}
