// Clients that behave as the SDKs do when their node fails: they move to the next one, and repeat their calls there.

import { setTimeout as sleep } from "node:timers/promises";
import type { NodeInfo } from "../harness/cluster.ts";
import { connectGrpc, type GrpcClient, type Push } from "../harness/grpc-client.ts";
import { deregister, type HttpTarget, lightBeat, register } from "../harness/http.ts";
import type { Instance, ServiceInfo } from "../harness/nacos.ts";
import { present } from "../harness/present.ts";

const RETRY_MS = 300;
/** The Java SDK repeats its calls on a 3 s timer. Until then, only orphans keep its instances listed. */
const REDO_AFTER_MS = 2_000;
const BEAT_INTERVAL_MS = 5_000;
const HTTP_TIMEOUT_MS = 5_000;
const BEAT_NOT_FOUND = 20404;

/** All that a client knows of a node. */
export type Reachable = Pick<NodeInfo, "index" | "address" | "url" | "grpcPort">;

type Call = (connection: GrpcClient) => Promise<unknown>;

/** Starts at `nodes[first]`. Its calls resolve once a node has acknowledged them, and never if it is closed first. */
export function createRoamingClient(nodes: Reachable[], first: number, redoAfterMs = REDO_AFTER_MS) {
  /** The last call about each service, all of which a new connection repeats. */
  const calls = new Map<string, Call>();
  const unsent = new Set<Call>();
  const listeners = new Map<string, (list: ServiceInfo) => void>();
  let at = first;
  let connection: GrpcClient | undefined;
  let closed = false;
  let isCurrent = false;
  let redoAtMs = 0;
  let wake = () => {};

  function onPush({ body }: Push) {
    listeners.get(body.serviceInfo.name)?.(body.serviceInfo);
    return "accept" as const;
  }

  async function useNode(node: Reachable): Promise<void> {
    let lost = false;
    function onLost(): void {
      lost = true;
      wake();
    }
    using opened = await connectGrpc(node, { onPush, onLost });
    connection = opened;
    await sleep(Math.max(0, redoAtMs - performance.now()));
    unsent.clear();
    for (const call of calls.values()) unsent.add(call);
    while (!lost && !closed) {
      const [call] = unsent;
      isCurrent = !call;
      if (call) unsent.delete(call);
      await (call?.(opened) ?? new Promise<void>((resolve) => (wake = resolve)));
    }
  }

  async function run(): Promise<void> {
    while (!closed) {
      // Whatever went wrong, an SDK's answer is the next node.
      await useNode(present(nodes[at % nodes.length])).catch(() => {});
      if (isCurrent) redoAtMs = performance.now() + redoAfterMs;
      isCurrent = false;
      at++;
      await sleep(RETRY_MS);
    }
  }

  function submit(key: string, send: Call): Promise<void> {
    return new Promise((resolve) => {
      const call: Call = (open) => send(open).then(() => resolve());
      calls.set(key, call);
      unsent.add(call);
      wake();
    });
  }

  void run();
  return {
    /** The node that it is connected to, once that has all its calls. */
    node: () => (isCurrent ? nodes[at % nodes.length] : undefined),
    register: (service: string, instance: Instance) => submit(service, (open) => open.register(service, instance)),
    deregister: (service: string, instance: Instance) => submit(service, (open) => open.deregister(service, instance)),
    /** The listener gets every reply and push, even one that an SDK would ignore for its stamp. */
    subscribe(service: string, listener: (list: ServiceInfo) => void) {
      listeners.set(service, listener);
      return submit(`subscribe ${service}`, (open) => open.subscribe(service).then(listener));
    },
    close(): void {
      closed = true;
      connection?.close();
      wake();
    },
  };
}

/** The same for one instance over HTTP, which beats from its registration to its deregistration. */
export function createBeatingClient(nodes: Reachable[], first: number) {
  let at = first;
  let closed = false;
  let timer: NodeJS.Timeout | undefined;
  let last: Promise<unknown> = Promise.resolve();

  async function untilAnswered(send: (node: HttpTarget) => Promise<unknown>): Promise<unknown> {
    while (!closed) {
      try {
        return await send({ url: present(nodes[at % nodes.length]).url, timeoutMs: HTTP_TIMEOUT_MS });
      } catch {
        at++;
        await sleep(RETRY_MS);
      }
    }
    return new Promise(() => {});
  }

  function submit(send: Parameters<typeof untilAnswered>[0]): Promise<unknown> {
    last = last.then(() => untilAnswered(send));
    return last;
  }

  return {
    register(service: string, instance: Instance) {
      async function beat(node: HttpTarget): Promise<void> {
        if ((await lightBeat(node, service, instance)).code === BEAT_NOT_FOUND) await register(node, service, instance);
      }
      timer = setInterval(() => submit(beat), BEAT_INTERVAL_MS);
      return submit((node) => register(node, service, instance));
    },
    deregister(service: string, instance: Instance) {
      clearInterval(timer);
      return submit((node) => deregister(node, service, instance));
    },
    close(): void {
      closed = true;
      clearInterval(timer);
    },
  };
}
