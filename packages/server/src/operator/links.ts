// How this node sees each other member.
import type { Node, Peer } from "@muster/core";
import type { AnswerOf, LINK_CAUSES } from "@muster/protocol/operator-api";
import { isRefusal, type PeerClient, PeerRefusal } from "../peers/peer-client.ts";

type MemberView = AnswerOf<"cluster">["members"][number];
type LinkView = NonNullable<MemberView["report"]>["links"][number];

export function stateOfPeer({ owners }: Node, peer: Peer): MemberView["state"] {
  const isLost = owners.newestOf(peer.id)?.lost ?? true;
  if (peer.state === "leaving" || peer.state === "stopped" || isLost || (peer.refusing && peer.failures > 1))
    return "down";
  if (peer.failures > 0) return "suspect";
  return peer.state === "starting" ? "starting" : "up";
}

function causeOf(error: Error): (typeof LINK_CAUSES)[number] {
  if (error instanceof PeerRefusal) {
    if (error.status === 403) return "secret";
    return error.status === 409 ? "store" : "other";
  }
  if (isRefusal(error)) return "refused";
  const { code = "" } = error as NodeJS.ErrnoException;
  if (/^(ENOTFOUND|EAI_)/.test(code)) return "name";
  if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code)) return "tls";
  return /^E(TIMEDOUT|HOSTUNREACH|NETUNREACH)/.test(code) ? "silent" : "other";
}

/** For how long this node's copy of the peer's records has been short of them, or may have been. */
function lagMs({ owners, clock }: Node, peer: Peer): number {
  const owner = owners.newestOf(peer.id);
  const nowMs = clock.nowMs();
  if (!owner || owner.lost) return nowMs - Math.max(peer.accountedAtMs, peer.addedAtMs);
  return owner.goal && owner.watermark < owner.goal.revision ? nowMs - owner.goal.atMs : 0;
}

export function linksOf(node: Node, peers: PeerClient): LinkView[] {
  function problemOf({ id, rejection }: Peer): Pick<LinkView, "problem" | "cause"> {
    const error = peers.linkTo(id)?.error;
    if (!error) return rejection ? { problem: rejection, cause: "rejected" } : {};
    return { problem: isRefusal(error) ? "It refuses connections." : error.message, cause: causeOf(error) };
  }

  return [...node.membership.peers.values()].map((peer) => {
    const owner = node.owners.newestOf(peer.id);
    return {
      member: peer.id,
      peerPort: peers.linkTo(peer.id)?.member.peerPort ?? 0,
      ...problemOf(peer),
      backlog: node.backlogOf(peer.id),
      lagMs: peer.refusing ? 0 : Math.round(lagMs(node, peer)),
      digestsAgree: owner?.lost ? undefined : owner?.digestsAgree,
    };
  });
}
