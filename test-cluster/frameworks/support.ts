import { afterAll, afterEach } from "vitest";
import { eventually } from "../harness/wait.ts";
import type { Application } from "./applications.ts";

const START = { timeoutMs: 240_000, intervalMs: 200 };
const LOG_TAIL_CHARS = 12_000;

const logOf = ({ name, output }: Application) => `The log of ${name}:\n${output().slice(-LOG_TAIL_CHARS)}`;

/** Call it at the top of a test file. Its applications end with the file, and a failed test prints their logs. */
export function superviseApplications() {
  const applications: Application[] = [];
  afterEach(({ task }) => {
    if (task.result?.state === "fail") console.error(applications.map(logOf).join("\n"));
  });
  afterAll(() => Promise.all(applications.map((application) => application.stop())));

  /** Waits until `isUp` stops throwing. */
  return async function run(starting: Promise<Application>, isUp: (application: Application) => unknown) {
    const application = await starting;
    applications.push(application);
    try {
      await eventually(() => application.isRunning() && isUp(application), START);
      if (!application.isRunning()) throw new Error("It has exited.");
    } catch (cause) {
      throw new Error(`${application.name} did not come up. ${logOf(application)}`, { cause });
    }
    return application;
  };
}

/** Resolves with the body, and throws on any status but 200. */
export async function fetchText(url: string, init: RequestInit = {}): Promise<string> {
  const response = await fetch(url, { signal: AbortSignal.timeout(60_000), ...init });
  const text = await response.text();
  if (response.status !== 200) throw new Error(`${url} answered ${response.status}: ${text}`);
  return text;
}

/** The config routes of one node, for one key. */
export function configOn(node: { url: string }, dataId: string, group = "DEFAULT_GROUP") {
  const url = `${node.url}/nacos/v1/cs/configs?${new URLSearchParams({ dataId, group })}`;
  return {
    read: () => fetchText(url),
    publish: (content: string) => fetchText(url, { method: "POST", body: new URLSearchParams({ content }) }),
    remove: () => fetchText(url, { method: "DELETE" }),
  };
}
