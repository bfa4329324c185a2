// Carries `core`'s Distro messages over peer calls.
import type { Node, PeerTransport } from "@muster/core";
import { isRefusal, type PeerClient } from "../ports/peers/peer-client.ts";
import type { PeerRoutes } from "../ports/peers/peer-server.ts";
import { DISTRO_PATH } from "../ports/peers/wire.ts";
import { decodeRequest, decodeResponse, encodeRequest, encodeResponse } from "./codec.ts";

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
