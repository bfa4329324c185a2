import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { GROUP, md5, pollFields, publish, read } from "../databases/config-http.ts";
import { ACTOR, key, openLocalNode } from "../databases/local-node.ts";
import { type ClusterNode, startCluster } from "../harness/cluster.ts";
import { connectGrpc } from "../harness/grpc-client.ts";
import { createTempFolder } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";
import { type Figure, percentile, type Scenario } from "./scenario.ts";

const WARM_UP_SAMPLES = 30;
const SAMPLES = 300;
const GAP_MS = 30;
const POLLS = 5_000;
const POLLS_AT_ONCE = 250;
const CONFIGS = 50_000;
const CONFIG_BYTES = 5 * 1024;
const CONFIGS_AT_ONCE = 2_000;

/** Runs `measure` on the first two of three nodes that share one SQLite file. */
async function onCluster(measure: (a: ClusterNode, b: ClusterNode) => Promise<Figure[]>): Promise<Figure[]> {
  await using cluster = await startCluster({
    args: ({ dataDir }) => ["--db", `sqlite:${join(dataDir, "../muster.db")}`],
  });
  const [a, b] = cluster.nodes;
  assert(a && b);
  return await measure(a, b);
}

export const configLatency: Scenario = {
  name: "config-latency",
  description: `From a publish call on A to the notice on B, with SQLite: ${SAMPLES} samples, ${GAP_MS} ms apart`,
  run: () =>
    onCluster(async (a, b) => {
      using publisher = await connectGrpc(a);
      using listener = await connectGrpc(b);
      const config = { dataId: "latency", group: GROUP, tenant: "" };
      const noticeMs: number[] = [];
      const replyMs: number[] = [];
      let held = "";
      for (let sample = -WARM_UP_SAMPLES; sample < SAMPLES; sample++) {
        await listener.call("ConfigBatchListenRequest", {
          listen: true,
          configListenContexts: [{ ...config, md5: held }],
        });
        await sleep(GAP_MS);
        const content = `sample: ${sample}`;
        const noticed = listener.nextPush(({ type }) => type === "ConfigChangeNotifyRequest");
        const startMs = performance.now();
        const replied = publisher.call("ConfigPublishRequest", { ...config, content }).then(() => performance.now());
        const { arrivedAtMs } = await noticed;
        assert.equal((await listener.call("ConfigQueryRequest", config)).content, content);
        held = md5(content);
        const repliedAtMs = await replied;
        if (sample < 0) continue;
        noticeMs.push(arrivedAtMs - startMs);
        replyMs.push(repliedAtMs - startMs);
      }
      return [
        { label: "publish to notice, p50", value: percentile(noticeMs, 50), unit: "ms" },
        { label: "publish to notice, p99", value: percentile(noticeMs, 99), unit: "ms", target: { atMost: 50 } },
        { label: "publish to its reply, p50", value: percentile(replyMs, 50), unit: "ms" },
      ];
    }),
};

/** Not through `fetch`, which would cost the client more than the answer costs the node. */
function holdPoll(node: ClusterNode, agent: Agent) {
  const headers = { "content-type": "application/x-www-form-urlencoded", "long-pulling-timeout": "120000" };
  const call = request(`${node.url}/nacos/v1/cs/configs/listener`, { method: "POST", headers, agent });
  const answer = new Promise<string>((resolve) => {
    call.on("response", (response) => resolve(text(response))).on("error", ({ message }) => resolve(message));
  });
  const sent = new Promise((resolve) => call.on("finish", resolve).on("close", resolve));
  call.end(String(new URLSearchParams(pollFields("polled", "before"))));
  return { sent, answer };
}

export const configPolls: Scenario = {
  name: "config-polls",
  description: `One publish on A wakes ${POLLS} long polls held on B`,
  run: () =>
    onCluster(async (a, b) => {
      await publish(a, "polled", "before");
      await eventually(() => read(b, "polled"));
      const agent = new Agent({ keepAlive: true, maxFreeSockets: POLLS });
      try {
        const answers: Promise<string>[] = [];
        while (answers.length < POLLS) {
          const polls = Array.from({ length: POLLS_AT_ONCE }, () => holdPoll(b, agent));
          await Promise.all(polls.map(({ sent }) => sent));
          answers.push(...polls.map(({ answer }) => answer));
          await read(b, "polled");
        }
        await sleep(2_000);
        const startMs = performance.now();
        await publish(a, "polled", "after");
        assert.deepEqual([...new Set(await Promise.all(answers))], [`polled%02${GROUP}%01\n`]);
        const value = performance.now() - startMs;
        await eventually(() => assert(b.logs().includes(`"polls":${POLLS},`), "Every poll must have been held."));
        return [{ label: "publish to the last answer", value, unit: "ms", target: { atMost: 2_000 } }];
      } finally {
        agent.destroy();
      }
    }),
};

const contentOf = (at: number) => `${at}: `.padEnd(CONFIG_BYTES, md5(String(at)));

async function fill(url: string): Promise<void> {
  await using local = await openLocalNode(url);
  for (let from = 0; from < CONFIGS; from += CONFIGS_AT_ONCE) {
    const numbers = Array.from({ length: CONFIGS_AT_ONCE }, (_, at) => from + at);
    const drafts = numbers.map((at) => ({ ...key(`config-${at}.yaml`), content: contentOf(at), type: "yaml" }));
    await local.config.publishAll(drafts, "abort", ACTOR);
  }
}

async function measureStart(node: ClusterNode, source: string): Promise<Figure[]> {
  const startMs = performance.now();
  await node.start();
  const readyMs = performance.now() - startMs;
  // The user and system time of all its threads, in hundredths of a second.
  const ticks = (await readFile(`/proc/${node.pid}/stat`, "utf8")).split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  const cpuMs = 10 * (Number(ticks[0]) + Number(ticks[1]));
  for (let at = 0; at < CONFIGS; at += 97) assert.equal(await read(node, `config-${at}.yaml`), contentOf(at));
  // Once this change is in the dump, so is everything before it.
  await publish(node, source, "1");
  const dumped = `"step":"dump","kind":"config","key":"public/${GROUP}/${source}"`;
  await eventually(() => assert(node.logs().includes(dumped)), { timeoutMs: 60_000 });
  const peakKib = Number(/VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${node.pid}/status`, "utf8"))?.[1]);
  await node.kill("SIGTERM");
  return [
    { label: `ready, from the ${source}`, value: readyMs, unit: "ms", target: { atMost: 10_000 } },
    { label: `CPU until then, from the ${source}`, value: cpuMs, unit: "ms" },
    { label: `peak memory, from the ${source}`, value: peakKib / 1024, unit: "MiB", target: { atMost: 500 } },
  ];
}

export const configScale: Scenario = {
  name: "config-scale",
  description: `A standalone node starts with ${CONFIGS} configs of ${CONFIG_BYTES} bytes in SQLite`,
  async run() {
    const folder = createTempFolder();
    try {
      const url = `sqlite:${join(folder.path, "muster.db")}`;
      await fill(url);
      await using cluster = await startCluster({ size: 0, args: ["--db", url] });
      const node = await cluster.addNode();
      return [...(await measureStart(node, "database")), ...(await measureStart(node, "dump"))];
    } finally {
      await folder.remove();
    }
  },
};
