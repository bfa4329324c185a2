import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { startCluster } from "../harness/cluster.ts";
import { connectGrpc } from "../harness/grpc-client.ts";
import { percentile, type Scenario } from "./scenario.ts";

const SERVICE = "latency";
const WARM_UP_SAMPLES = 20;
const SAMPLES = 300;
const GAP_MS = 100;

export const pushLatency: Scenario = {
  name: "push-latency",
  description: `From a register call on A to the push on B: ${SAMPLES} samples, ${GAP_MS} ms apart`,
  async run() {
    await using cluster = await startCluster();
    const [a, b] = cluster.nodes;
    assert(a && b);
    using provider = await connectGrpc(a);
    using subscriber = await connectGrpc(b);
    await subscriber.subscribe(SERVICE);

    const pushMs: number[] = [];
    const replyMs: number[] = [];
    for (let sample = 1; sample <= WARM_UP_SAMPLES + SAMPLES; sample++) {
      await sleep(GAP_MS);
      const instance = { ip: "127.0.0.2", port: sample };
      const pushed = subscriber.nextPush(({ body }) => body.serviceInfo?.hosts[0]?.port === sample);
      const startMs = performance.now();
      const replied = provider.register(SERVICE, instance).then(() => performance.now());
      const [push, repliedAtMs] = await Promise.all([pushed, replied]);
      assert.equal(push.body.serviceInfo.hosts.length, 1, "The new instance must replace the one before.");
      if (sample <= WARM_UP_SAMPLES) continue;
      pushMs.push(push.arrivedAtMs - startMs);
      replyMs.push(repliedAtMs - startMs);
    }
    return [
      { label: "register to push, p50", value: percentile(pushMs, 50), unit: "ms", target: { atMost: 10 } },
      { label: "register to push, p99", value: percentile(pushMs, 99), unit: "ms", target: { atMost: 25 } },
      { label: "register to push, slowest", value: percentile(pushMs, 100), unit: "ms" },
      { label: "register to its reply, p50", value: percentile(replyMs, 50), unit: "ms" },
    ];
  },
};
