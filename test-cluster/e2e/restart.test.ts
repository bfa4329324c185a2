import { rm } from "node:fs/promises";
import { expect } from "vitest";
import { deregister, list, ownerOf, register } from "../harness/http.ts";
import { addressesOf } from "../harness/nacos.ts";
import { expectListed, expectPushed, newInstance, sharedNodes, test } from "./fixture.ts";

const nodes = sharedNodes();

/** Heartbeat instances that the node does not own, and that need no beats for the length of a test. */
async function instancesOwnedElsewhere(node, count) {
  const metadata = { "preserved.heart.beat.timeout": "120000", "preserved.ip.delete.timeout": "120000" };
  const instances = [];
  while (instances.length < count) {
    const instance = newInstance({ metadata });
    if ((await ownerOf(node, instance)) !== node.address) instances.push(instance);
  }
  return instances;
}

test.for([
  ["SIGKILL", "kept"],
  ["SIGTERM", "kept"],
  ["SIGKILL", "lost"],
])(
  "after %s, with its data %s, a node has everything once it is ready",
  async ([signal, data], { service, connect }) => {
    const [a, b, c] = nodes;
    const batch = Array.from({ length: 200 }, () => newInstance());
    const [removed, ...beating] = await instancesOwnedElsewhere(c, 10);
    await (await connect(a)).registerBatch(service, batch);
    for (const instance of [removed, ...beating]) await register(b, service, instance);
    await expectListed(nodes, service, [...batch, removed, ...beating]);

    expect(await c.kill(signal)).toBe(signal === "SIGTERM" ? 0 : null);
    if (data === "lost") await rm(c.dataDir, { recursive: true });
    const added = newInstance();
    await (await connect(b)).register(service, added);
    await deregister(a, service, removed);
    const expected = [...batch, ...beating, added];
    await expectListed([a, b], service, expected);
    await c.start();
    expect(addressesOf((await list(c, service)).hosts)).toEqual(addressesOf(expected));

    // Its peers take its new writes, and it goes on taking theirs.
    const [client, fromC, fromA] = [await connect(c), newInstance(), newInstance()];
    await client.subscribe(service);
    await client.register(service, fromC);
    await (await connect(a)).register(service, fromA);
    await expectPushed(client, service, [...expected, fromC, fromA]);
    await expectListed(nodes, service, [...expected, fromC, fromA]);
  },
);
