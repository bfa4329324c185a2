// Just enough of the v1 config routes for the store's tests and benchmarks.
import { createHash } from "node:crypto";
import type { HttpReply } from "../harness/http.ts";

type Node = { url: string };

export const GROUP = "G";
export const md5 = (text: string) => createHash("md5").update(text).digest("hex");

async function call(node: Node, method: string, path: string, fields: Record<string, string>, headers = {}) {
  const params = new URLSearchParams(fields);
  const response = await fetch(`${node.url}/nacos/v1/cs/configs${path}?${method === "POST" ? "" : params}`, {
    method,
    headers,
    body: method === "POST" ? params : undefined,
    signal: AbortSignal.timeout(40_000),
  });
  return { status: response.status, text: await response.text() };
}

async function succeed(reply: Promise<HttpReply>): Promise<string> {
  const { status, text } = await reply;
  if (status !== 200) throw new Error(`The node answered ${status}: ${text}`);
  return text;
}

export const tryRead = (node: Node, dataId: string) => call(node, "GET", "", { dataId, group: GROUP });
export const tryPublish = (node: Node, dataId: string, content: string, headers = {}) =>
  call(node, "POST", "", { dataId, group: GROUP, content }, headers);

// These throw on any status but 200.
export const read = (node: Node, dataId: string) => succeed(tryRead(node, dataId));
export const publish = (node: Node, dataId: string, content: string) => succeed(tryPublish(node, dataId, content));
export const remove = (node: Node, dataId: string) => succeed(call(node, "DELETE", "", { dataId, group: GROUP }));

export const pollFields = (dataId: string, content: string) => ({
  "Listening-Configs": `${dataId}\x02${GROUP}\x02${md5(content)}\x01`,
});

/** Resolves with the changed key once the config no longer has this content. */
export const longPoll = (node: Node, dataId: string, content: string) =>
  succeed(call(node, "POST", "/listener", pollFields(dataId, content), { "Long-Pulling-Timeout": "30000" }));
