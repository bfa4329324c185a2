import { fileURLToPath } from "node:url";
import { createRegistry, type DubboError, DubboUrl, type RegistryOptions } from "@muster/dubbo";
import { expect, onTestFinished } from "vitest";
import { spawnChild } from "../harness/processes.ts";
import { eventually } from "../harness/wait.ts";

export const PATIENCE = { timeoutMs: 30_000 };
export const ADMIN = "admin://127.0.0.1?interface=*&category=*&group=*&version=*&classifier=*&enabled=*";

/** The URLs of one interface, in their full form. Tests that share a store each take their own. */
export function urlsOf(name: string) {
  const url = (start: string, query: string) => DubboUrl.parse(`${start}/${name}?${query}`).toFullString();
  return {
    provider: (port: number, query = "") => url(`dubbo://127.0.0.1:${port}`, query),
    consumer: (query = "") => url("consumer://127.0.0.1", query),
    url,
  };
}

/** Opens a registry until the test ends. */
export async function open(address: string, options: RegistryOptions = {}) {
  const warnings: DubboError[] = [];
  const registry = await createRegistry(address, { onWarning: (warning) => warnings.push(warning), ...options });
  onTestFinished(() => registry.close());
  return { ...registry, warnings };
}

/** A listener that keeps each notification. */
function createEar() {
  const heard: DubboUrl[][] = [];
  const listener = (urls: readonly (DubboUrl | string)[]) =>
    void heard.push(urls.map((url) => DubboUrl.parse(`${url}`)));

  /** The last list of a category, which is undefined before the first and `[]` for an `empty://`. */
  function latest(category = "providers", name?: string): string[] | undefined {
    const list = heard.findLast(([first]) => first?.category === category && (!name || first.interface === name));
    return list?.filter((url) => url.protocol !== "empty").map(String);
  }

  const hears = (urls: string[], ...where: Parameters<typeof latest>) =>
    eventually(() => expect(latest(...where)?.toSorted()).toEqual(urls.toSorted()), PATIENCE);
  return { heard, listener, latest, hears };
}

export async function subscribe(registry: { subscribe(url: string, listener: never): Promise<void> }, url: string) {
  const ear = createEar();
  await registry.subscribe(url, ear.listener as never);
  return ear;
}

/** Registers from a process that the test can kill or pause. */
export async function startProvider(address: string, ...records: string[]) {
  const cwd = fileURLToPath(new URL(".", import.meta.url));
  const child = spawnChild([process.execPath, "--import", "tsx", "provider-main.ts", address, ...records], { cwd });
  onTestFinished(async () => void (await child.kill()));
  await eventually(() => expect(child.output()).toMatch(/^registered$/m), { timeoutMs: 60_000 });
  return child;
}
