import { routes } from "@muster/protocol/operator-api";
import { expect } from "vitest";

/** Calls a route of the operator API. A successful answer must fit its schema, with no field beyond it. */
export async function callRoute(node: { url: string }, name: keyof typeof routes, params = {}) {
  const { method, path, answer } = routes[name];
  const response = await fetch(`${node.url}${path}?${new URLSearchParams(params)}`, { method });
  const body = await response.json();
  if (response.ok) expect(answer.parse(body)).toEqual(body);
  return { status: response.status, body };
}

/** The same, for a call that must succeed. */
export async function ask(node: { url: string }, name: keyof typeof routes, params = {}) {
  const { status, body } = await callRoute(node, name, params);
  expect(status, JSON.stringify(body)).toBe(200);
  return body;
}
