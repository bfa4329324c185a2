import { Agent, type IncomingMessage, request } from "node:http";
import { Agent as TlsAgent } from "node:https";
import type { Clock } from "@muster/core";
import type { Logger } from "pino";
import type { Member } from "../../options.ts";
import type { Tls } from "../tls.ts";
import { hasSignature, readMessage, SIGNATURE_HEADER, STORE_HEADER, sign } from "./wire.ts";

export type PeerClient = ReturnType<typeof createPeerClient>;

type NetworkError = NodeJS.ErrnoException & { errors?: NodeJS.ErrnoException[] };

/** A member that this node dials. */
interface Target {
  member: Member;
  agent: Agent;
  /** Of the last call, if it failed. */
  error?: Error | undefined;
  warning: string;
  warnedAtMs: number;
}

/** The member answered, and would not serve the call. */
export class PeerStatusError extends Error {
  readonly status: number;

  constructor(status: number, body: Buffer) {
    super(`It answered ${status}: ${body.subarray(0, 500)}`);
    this.status = status;
  }
}

const IDLE_MS = 30_000;
const IDLE_SOCKETS_MAX = 16;
const SAME_WARNING_AFTER_MS = 60_000;

/** Whether the member's host answered that nothing listens. A name may have several addresses, each with its error. */
export function isNotListening(error: unknown): boolean {
  const { code, errors } = error as NetworkError;
  const codes = errors?.map((one) => one.code) ?? [code];
  return codes.includes("ECONNREFUSED") && codes.every((one) => one === "ECONNREFUSED" || one === "EADDRNOTAVAIL");
}

/**
 * Calls peers over plain keep-alive connections. Unlike a gRPC channel, these show whether each dial was refused or
 * went unanswered, look the name up each time, and never hold a status behind a snapshot.
 */
export function createPeerClient(
  secret: string | undefined,
  storeId: () => string | undefined,
  tls: Tls | undefined,
  clock: Clock,
  log: Logger,
) {
  const targets = new Map<string, Target>();

  function send(id: string, path: string, body: Uint8Array, signature: string, timeoutMs: number): Promise<Buffer> {
    const target = targets.get(id);
    if (!target) return Promise.reject(new Error(`${id} is not a member.`));
    const { member, agent } = target;
    return new Promise<Buffer>((resolve, reject) => {
      const headers = { [SIGNATURE_HEADER]: signature, [STORE_HEADER]: storeId() ?? "", "content-length": body.length };
      const where = { protocol: tls ? "https:" : "http:", host: member.host, port: member.peerPort, path };
      const call = request({ ...where, ...tls?.clientOptions(), method: "POST", headers, agent });
      const deadlineMs = clock.nowMs() + timeoutMs;
      const cancelTimeout = clock.after(timeoutMs, () => {
        // The idle connections lead the same way, and each would cost another time-out to find that out.
        for (const sockets of Object.values(agent.freeSockets)) for (const socket of sockets ?? []) socket.destroy();
        call.destroy(Object.assign(new Error("It did not answer in time."), { code: "ETIMEDOUT" }));
      });
      call.on("close", cancelTimeout);
      call.on("response", (response) => readAnswer(response, signature).then(resolve, reject));
      call.on("error", (error: NetworkError) => {
        const wasIdle = call.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        if (wasIdle) send(id, path, body, signature, Math.max(1, deadlineMs - clock.nowMs())).then(resolve, reject);
        else reject(error);
      });
      call.end(body);
    });
  }

  async function readAnswer(response: IncomingMessage, signature: string): Promise<Buffer> {
    const body = await readMessage(response);
    if (response.statusCode !== 200) throw new PeerStatusError(response.statusCode ?? 0, body);
    if (!hasSignature(response, sign(secret, signature, body)))
      throw new Error("Its answer is not signed with the cluster secret.");
    return body;
  }

  function warn(id: string, error: unknown): void {
    const target = targets.get(id);
    const reason = isNotListening(error) ? "It refuses connections." : (error as Error).message;
    if (!target || (target.warning === reason && clock.nowMs() - target.warnedAtMs < SAME_WARNING_AFTER_MS)) return;
    Object.assign(target, { warning: reason, warnedAtMs: clock.nowMs() });
    // A member that is not running is usual at start; it is only a warning if that costs records.
    log[isNotListening(error) ? "info" : "warn"]({ member: id, reason }, "Cannot reach a member");
  }

  function setMembers(members: readonly Member[]): void {
    for (const [id, { member, agent }] of targets) {
      if (members.some((next) => next.id === id && next.peerPort === member.peerPort)) continue;
      agent.destroy();
      targets.delete(id);
    }
    for (const member of members) {
      if (targets.has(member.id)) continue;
      const settings = { keepAlive: true, maxFreeSockets: IDLE_SOCKETS_MAX, timeout: IDLE_MS, noDelay: true };
      // A resumed session would skip the check of a certificate that has been replaced since.
      const agent = tls ? new TlsAgent({ ...settings, maxCachedSessions: 0 }) : new Agent(settings);
      targets.set(member.id, { member, agent, warning: "", warnedAtMs: 0 });
    }
  }

  return {
    setMembers,
    close: () => setMembers([]),
    targetOf: (id: string): Readonly<Pick<Target, "member" | "error">> | undefined => targets.get(id),

    /** Resolves with what `decode` makes of the answer. A failure is logged here, once a minute per member and cause. */
    async call<T>(
      id: string,
      path: string,
      body: Uint8Array,
      timeoutMs: number,
      decode: (answer: Buffer) => T,
    ): Promise<T> {
      const target = targets.get(id);
      try {
        const answer = decode(await send(id, path, body, sign(secret, path, body), timeoutMs));
        if (target) target.error = undefined;
        return answer;
      } catch (error) {
        if (target) target.error = error as Error;
        warn(id, error);
        throw error;
      }
    },
  };
}
