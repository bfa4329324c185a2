// Carries `core`'s Distro messages over peer calls.
import type { Node, PeerTransport } from "@muster/core";
import { isNotListening, type PeerClient } from "../ports/peers/peer-client.ts";
import type { PeerQuestion } from "../ports/peers/peer-server.ts";
import { DISTRO_PATH } from "../ports/peers/wire.ts";
import { decodeRequest, decodeResponse, encodeRequest, encodeResponse } from "./codec.ts";

export function distroTransport(peers: PeerClient): PeerTransport {
  return {
    send(member, request, timeoutMs, done) {
      peers
        .call(member, DISTRO_PATH, encodeRequest(request), timeoutMs, decodeResponse)
        .then(done, (error) => done(isNotListening(error) ? "refused" : "silent"));
    },
  };
}

export function distroQuestion(node: Node): PeerQuestion {
  return { path: DISTRO_PATH, answer: (body) => encodeResponse(node.receive(decodeRequest(body))) };
}
