// Official SDKs that stay registered and subscribed throughout, and keep changing an instance and a config each.
import { setTimeout as sleep } from "node:timers/promises";
import { createRoamingClient } from "../../chaos/clients.ts";
import { type Sdk, startDriver } from "../../drivers/driver.ts";
import type { NodeInfo } from "../../harness/cluster.ts";
import { useToken } from "../../harness/session.ts";
import { ADMIN } from "../admin.ts";

/** Two hold gRPC connections, and the last one beats and polls over HTTP. */
export const SDKS: Sdk[] = ["java3", "go", "npm"];
/** Its instances never change: one of each SDK, and one of the follower. */
export const STEADY = "steady";
const FOLLOWER_PORT = 8100;
export const STEADY_PORTS = [...SDKS.map((_, at) => 8000 + at), FOLLOWER_PORT];

const CHURN = "churn";
const ROUNDS_MAX = 2_000;
const ROUND_PAUSE_MS = 150;

export type Application = Awaited<ReturnType<typeof startApplication>>;

export async function startApplication(sdk: Sdk, servers: string[]) {
  const driver = await startDriver(sdk, { servers, ...ADMIN });
  const port = 8000 + SDKS.indexOf(sdk);
  let isStopped = false;
  let rounds = 0;

  async function churn(): Promise<void> {
    for (let round = 0; round < ROUNDS_MAX && !isStopped; round++) {
      try {
        await driver.register(CHURN, { port, metadata: { round: String(round) } });
        const isPublished = await driver.publishConfig(`${CHURN}-${sdk}`, String(round));
        await driver.deregister(CHURN, { port });
        if (isPublished) rounds++;
      } catch {
        // An SDK may fail a call while its node stops. `rounds` shows whether it recovers.
      }
      await sleep(ROUND_PAUSE_MS);
    }
  }

  await driver.register(STEADY, { port });
  await driver.subscribe(CHURN);
  const churning = churn();
  return {
    driver,
    /** How many rounds of changes have succeeded. */
    rounds: () => rounds,
    async stop(): Promise<void> {
      isStopped = true;
      await driver.kill();
      await churning;
    },
  };
}

/**
 * An SDK picks its node at random. This provider starts on the first node and moves on to the next, as the upgrade does,
 * so that every node that stops has a provider to hand over.
 */
export async function startFollower(nodes: NodeInfo[], token: string): Promise<{ close(): void }> {
  useToken(token);
  const client = createRoamingClient(nodes, 0);
  await client.register(STEADY, { ip: "127.0.0.1", port: FOLLOWER_PORT });
  return client;
}

export function lacksASteadyProvider(hosts: { port: number; healthy: boolean }[]): boolean {
  return !STEADY_PORTS.every((port) => hosts.some((host) => host.port === port && host.healthy));
}
