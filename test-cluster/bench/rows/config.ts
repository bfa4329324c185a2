import assert from "node:assert/strict";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { GROUP, md5, pollFields, publish, read } from "../../databases/config-http.ts";
import { ACTOR, key, openLocalNode } from "../../databases/local-node.ts";
import { type ClusterNode, startCluster } from "../../harness/cluster.ts";
import { createTempFolder } from "../../harness/processes.ts";
import { eventually } from "../../harness/wait.ts";
import { musterCommand, startMuster } from "../own-targets.ts";
import { defineRow, second } from "../row.ts";
import { percentile } from "../statistics.ts";
import { cpuMs, MIB, residentBytes } from "../usage.ts";
import { configKey, freshName } from "../workload.ts";

const WARM_UP_SAMPLES = 30;
const SAMPLES = 200;
const GAP_MS = 30;
const POLLS = 5_000;
const POLLS_AT_ONCE = 250;
const CONFIGS = 50_000;
const CONFIG_BYTES = 5 * 1024;
const CONFIGS_AT_ONCE = 2_000;

export const configLatency = defineRow({
  name: "config-latency",
  title: "From a publish call on A to the notice on B, with SQLite",
  on: "muster",
  figures: {
    p50: { label: "publish to notice, p50", unit: "ms" },
    p99: { label: "publish to notice, p99", unit: "ms", goals: [{ atMost: 50 }] },
    reply: { label: "publish to its reply, p50", unit: "ms" },
  },
  async sample({ clients, servers, size, record }) {
    const publisher = await clients.connect(servers[0]);
    const listener = await clients.connect(second(servers));
    const config = configKey(freshName("latency"));
    const noticeMs: number[] = [];
    const replyMs: number[] = [];
    let held = "";
    for (let turn = -size(WARM_UP_SAMPLES, 0); turn < size(SAMPLES, 10); turn++) {
      await listener.call("ConfigBatchListenRequest", {
        listen: true,
        configListenContexts: [{ ...config, md5: held }],
      });
      await sleep(GAP_MS);
      const content = `sample: ${turn}`;
      let noticedAtMs = 0;
      listener.onPush = () => (noticedAtMs ||= performance.now());
      const startMs = performance.now();
      await publisher.call("ConfigPublishRequest", { ...config, content });
      const repliedAtMs = performance.now();
      await clients.untilNone("notice is missing", () => Number(noticedAtMs === 0));
      assert.equal((await listener.call("ConfigQueryRequest", config)).content, content);
      held = md5(content);
      if (turn < 0) continue;
      noticeMs.push(noticedAtMs - startMs);
      replyMs.push(repliedAtMs - startMs);
    }
    record("p50", percentile(noticeMs, 50));
    record("p99", percentile(noticeMs, 99));
    record("reply", percentile(replyMs, 50));
  },
});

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

export const configPolls = defineRow({
  name: "config-polls",
  title: "One publish on A wakes 5,000 long polls held on B",
  on: "own nodes",
  figures: { last: { label: "publish to the last answer", unit: "ms", goals: [{ atMost: 2_000 }] } },
  async sample({ launch, size, record }) {
    await using cluster = await startMuster(launch);
    const [a, b] = cluster.nodes;
    const count = size(POLLS, POLLS_AT_ONCE);
    await publish(a, "polled", "before");
    await eventually(() => read(b, "polled"));
    const agent = new Agent({ keepAlive: true, maxFreeSockets: count });
    try {
      const answers: Promise<string>[] = [];
      while (answers.length < count) {
        const polls = Array.from({ length: POLLS_AT_ONCE }, () => holdPoll(b, agent));
        await Promise.all(polls.map(({ sent }) => sent));
        answers.push(...polls.map(({ answer }) => answer));
        await read(b, "polled");
      }
      await sleep(2_000);
      const startMs = performance.now();
      await publish(a, "polled", "after");
      assert.deepEqual([...new Set(await Promise.all(answers))], [`polled%02${GROUP}%01\n`]);
      const lastMs = performance.now() - startMs;
      await eventually(() => assert(b.logs().includes(`"polls":${count},`), "Every poll must have been held."));
      record("last", lastMs);
    } finally {
      agent.destroy();
    }
  },
});

const contentOf = (at: number) => `${at}: `.padEnd(CONFIG_BYTES, md5(String(at)));

async function fill(url: string, configs: number): Promise<void> {
  await using local = await openLocalNode(url);
  for (let from = 0; from < configs; from += CONFIGS_AT_ONCE) {
    const numbers = Array.from({ length: CONFIGS_AT_ONCE }, (_, at) => from + at);
    const drafts = numbers.map((at) => ({ ...key(`config-${at}.yaml`), content: contentOf(at), type: "yaml" }));
    await local.config.publishAll(drafts, "abort", ACTOR);
  }
}

export const configScale = defineRow({
  name: "config-scale",
  title: "A standalone node starts with 50,000 configs of 5 KB in SQLite",
  on: "own nodes",
  once: true,
  figures: {
    databaseReady: { label: "ready, from the database", unit: "ms", goals: [{ atMost: 10_000 }] },
    databaseCpu: { label: "CPU until then", unit: "ms" },
    databaseMemory: { label: "peak memory, from the database", unit: "MiB", goals: [{ atMost: 500 }] },
    dumpReady: { label: "ready, from the dump", unit: "ms", goals: [{ atMost: 10_000 }] },
    dumpCpu: { label: "CPU until then", unit: "ms" },
    dumpMemory: { label: "peak memory, from the dump", unit: "MiB", goals: [{ atMost: 500 }] },
  },
  async sample({ launch, size, record }) {
    const configs = size(CONFIGS, CONFIGS_AT_ONCE);
    const folder = createTempFolder();
    try {
      const url = `sqlite:${join(folder.path, "muster.db")}`;
      await fill(url, configs);
      await using cluster = await startCluster({ size: 0, args: ["--db", url], command: musterCommand(launch) });
      const node = await cluster.addNode();
      for (const source of ["database", "dump"] as const) {
        const startMs = performance.now();
        await node.start();
        const [readyMs, usedCpuMs] = [performance.now() - startMs, cpuMs([node])];
        for (let at = 0; at < configs; at += 97) assert.equal(await read(node, `config-${at}.yaml`), contentOf(at));
        // Once this change is in the dump, so is everything before it.
        await publish(node, source, "1");
        const dumped = `"step":"dump","kind":"config","key":"public/${GROUP}/${source}"`;
        await eventually(() => assert(node.logs().includes(dumped)), { timeoutMs: 60_000 });
        record(`${source}Ready`, readyMs);
        record(`${source}Cpu`, usedCpuMs);
        record(`${source}Memory`, residentBytes(node, "VmHWM") / MIB);
        await node.kill("SIGTERM");
      }
    } finally {
      await folder.remove();
    }
  },
});
