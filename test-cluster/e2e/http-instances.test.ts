import { expect } from "vitest";
import { callV1, deregister, fullBeat, getV1, lightBeat, list, ownerOf, register } from "../harness/http.ts";
import { addressesOf } from "../harness/nacos.ts";
import { eventually } from "../harness/wait.ts";
import { defaultHost, defaultServiceInfo, expectListed, newInstance, sharedNodes, test } from "./fixture.ts";

const nodes = sharedNodes();
const OK = { status: 200, text: "ok" };

// This comes first, before other tests leave instances that could expire in the middle of it.
test("the metrics report UP, and on request count what the node holds", async ({ service, connect }) => {
  expect(await getV1(nodes[0], "/operator/metrics")).toEqual({ status: "UP" });
  const metrics = () => Promise.all(nodes.map((node) => getV1(node, "/operator/metrics", { onlyStatus: false })));
  const total = (all, name) => all.reduce((sum, one) => sum + one[name], 0);
  const before = await eventually(async () => {
    const all = await metrics();
    for (const one of all) expect(one.instanceCount).toBe(total(all, "responsibleInstanceCount"));
    return all;
  });

  const client = await connect(nodes[0]);
  await client.registerBatch(service, [newInstance(), newInstance()]);
  await client.subscribe(service);
  await register(nodes[0], service, newInstance());
  await eventually(async () => {
    const after = await metrics();
    const rise = (name) => after.map((one, i) => one[name] - before[i][name]);
    expect(rise("serviceCount")).toEqual([1, 1, 1]);
    expect(rise("instanceCount")).toEqual([3, 3, 3]);
    expect(rise("subscribeCount")).toEqual([1, 0, 0]);
    expect(total(after, "responsibleInstanceCount") - total(before, "responsibleInstanceCount")).toBe(3);
  });
});

test("register, list, get and deregister answer as Nacos does", async ({ service }) => {
  const [node] = nodes;
  const instance = newInstance();
  const grouped = `DEFAULT_GROUP@@${service}`;
  const key = { serviceName: service, ...instance };
  expect(await list(node, service)).toEqual(defaultServiceInfo(grouped, []));

  expect(await callV1(node, "POST", "/instance", key)).toEqual(OK);
  const host = defaultHost(service, instance);
  expect(await list(node, service)).toEqual(defaultServiceInfo(grouped, [host]));
  const { instanceId, ip, port, clusterName, weight, healthy, metadata } = host;
  const got = { service: grouped, instanceId, ip, port, clusterName, weight, healthy, metadata };
  expect(await getV1(node, "/instance", key)).toEqual(got);
  expect((await callV1(node, "GET", "/instance", { ...key, port: 1 })).status).toBe(404);
  expect((await callV1(node, "GET", "/instance", { ...key, clusterName: "east" })).status).toBe(404);

  expect(await callV1(node, "DELETE", "/instance", key)).toEqual(OK);
  expect(await callV1(node, "DELETE", "/instance", key)).toEqual(OK);
  expect((await callV1(node, "GET", "/instance", key)).status).toBe(404);
});

test("a node that does not own an instance still reads its own writes at once", async ({ service }) => {
  for (let round = 0; round < 10; round++) {
    const instance = newInstance();
    const owner = await ownerOf(nodes[0], instance);
    const node = nodes.filter(({ address }) => address !== owner)[round % 2];
    await register(node, service, instance);
    expect((await list(node, service)).hosts.filter(({ port }) => port === instance.port)).toHaveLength(1);
    await register(node, service, { ...instance, weight: 4 });
    expect((await getV1(node, "/instance", { serviceName: service, ...instance })).weight).toBe(4);
    await deregister(node, service, instance);
    expect(addressesOf((await list(node, service)).hosts)).not.toContain(addressesOf([instance])[0]);
  }
  await expectListed(nodes, service, []);
});

test("an address holds one instance per service, and a deregistration ignores the cluster", async ({ service }) => {
  const instance = newInstance({ clusterName: "east" });
  await register(nodes[0], service, instance);
  await register(nodes[0], `${service}-other`, instance);
  await register(nodes[1], service, { ...instance, clusterName: "west" });
  await expectListed(nodes, service, [instance], { clusters: "west" });
  await expectListed(nodes, service, [instance]);
  await deregister(nodes[2], service, instance);
  await expectListed(nodes, service, []);
  await expectListed(nodes, `${service}-other`, [instance]);
});

test("lists filter by cluster and health, and leave out disabled instances", async ({ service }) => {
  const east = newInstance({ clusterName: "east", weight: 0 });
  const west = newInstance({ clusterName: "west", healthy: false });
  for (const instance of [east, west, newInstance({ enabled: false })]) await register(nodes[0], service, instance);
  await expectListed(nodes, service, [east, west]);
  await expectListed(nodes, service, [east], { healthyOnly: true });
  await expectListed(nodes, service, [west], { clusters: "west,north" });
  expect((await list(nodes[0], service, { clusters: "west,north" })).clusters).toBe("west,north");
});

test("a grouped name wins over groupName, and a blank namespace is public", async ({ service }) => {
  const [blue, staged] = [newInstance(), newInstance()];
  await register(nodes[0], `BLUE@@${service}`, blue, { groupName: "GREEN", namespaceId: "" });
  await register(nodes[0], service, staged, { groupName: "BLUE", namespaceId: "staging" });
  await expectListed(nodes, service, [blue], { groupName: "BLUE", namespaceId: "public" });
  await expectListed(nodes, `BLUE@@${service}`, [staged], { namespaceId: "staging" });
  await expectListed(nodes, service, [], { groupName: "GREEN" });
  await expectListed(nodes, service, []);
  expect(await list(nodes[0], service, { groupName: "BLUE" })).toMatchObject({
    name: `BLUE@@${service}`,
    groupName: "BLUE",
  });
});

test("the service list pages through one group, and drops a service with no instances", async () => {
  const instance = newInstance();
  await register(nodes[0], "UNPAGED@@d", instance);
  for (const name of ["a", "b", "c"]) await register(nodes[0], `PAGED@@${name}`, instance);
  const page = (pageNo) => getV1(nodes[1], "/service/list", { groupName: "PAGED", pageNo, pageSize: 2 });
  await eventually(async () => expect((await page(1)).count).toBe(3));
  expect([...(await page(1)).doms, ...(await page(2)).doms].sort()).toEqual(["a", "b", "c"]);
  expect(await page(3)).toEqual({ count: 3, doms: [] });
  await deregister(nodes[1], "PAGED@@b", instance);
  expect((await page(1)).doms.sort()).toEqual(["a", "c"]);
});

test("parameters come from the query and a form alike, and are trimmed", async ({ service }) => {
  const { ip, port } = newInstance();
  const form = { ip: ` ${ip} `, port: `${port} `, weight: "", cluster: "east", metadata: "zone=a,tier=b" };
  expect(await callV1(nodes[0], "POST", "/instance", { serviceName: ` ${service}`, app: "x" }, form)).toEqual(OK);
  const { hosts } = await list(nodes[0], service, { udpPort: "", clusters: "", healthyOnly: "", clientIP: "" });
  expect(hosts).toMatchObject([{ ip, port, weight: 1, clusterName: "east", metadata: { zone: "a", tier: "b" } }]);
  expect(await callV1(nodes[0], "DELETE", "/instance", {}, { serviceName: service, ip, port })).toEqual(OK);
  expect((await list(nodes[0], service)).hosts).toEqual([]);
});

test.for([
  [{ enable: "True", healthy: "False", ephemeral: "True" }, [{ healthy: false }]],
  [{ enabled: "yes", healthy: "on", ephemeral: "t" }, [{ healthy: true }]],
  [{ enable: "false" }, []],
  [{ weight: "2.0", metadata: { n: 1, b: true } }, [{ weight: 2, metadata: { n: "1", b: "true" } }]],
])("registering with %j is understood", async ([fields, hosts], { service }) => {
  await register(nodes[0], service, newInstance(), fields);
  expect((await list(nodes[0], service)).hosts).toMatchObject(hosts);
});

test("a light beat renews a known instance, and gets 20404 for any other", async ({ service }) => {
  const instance = newInstance({ metadata: { "preserved.heart.beat.interval": "2000" } });
  await register(nodes[0], service, instance);
  for (const node of nodes) {
    const known = await lightBeat(node, service, instance);
    expect(known).toEqual({ code: 10200, clientBeatInterval: 2000, lightBeatEnabled: true });
    expect((await lightBeat(node, service, newInstance())).code).toBe(20404);
    expect((await lightBeat(node, `${service}-other`, instance)).code).toBe(20404);
  }
  await expectListed(nodes, service, [instance]);
});

test("a full beat registers an unknown instance, and edits no known one", async ({ service }) => {
  const instance = newInstance({ weight: 3, clusterName: "east", metadata: { version: "1" } });
  const reply = await fullBeat(nodes[0], service, instance);
  expect(reply).toEqual({ code: 10200, clientBeatInterval: 5000, lightBeatEnabled: true });
  await fullBeat(nodes[1], service, { ...instance, weight: 9, metadata: { version: "2" } });
  await expectListed(nodes, service, [instance]);
  expect((await list(nodes[1], service)).hosts).toMatchObject([{ ...instance, healthy: true }]);
});

test("a late full beat does not undo a deregistration, but a register does", async ({ service }) => {
  const instance = newInstance();
  await register(nodes[0], service, instance);
  await deregister(nodes[1], service, instance);
  for (const node of nodes) await fullBeat(node, service, instance);
  await expectListed(nodes, service, []);
  await register(nodes[2], service, instance);
  await expectListed(nodes, service, [instance]);
});

// Each gives the query and the form of a beat for a service in the group BLUE.
const BEATS = {
  "Java 1.4, in a PUT form": (name, beat) => [
    { serviceName: `BLUE@@${name}`, ip: beat.ip, port: beat.port },
    { beat: { ...beat, serviceName: `BLUE@@${name}`, period: 5000, scheduled: false, stopped: false } },
  ],
  "Python 0.1, with no group in the beat": (name, beat) => [
    { serviceName: name, groupName: "BLUE", beat: { ...beat, serviceName: name, ephemeral: true } },
  ],
  "Go 1.1, as JSON that is not URL-encoded": (name, beat) => [
    {},
    `serviceName=BLUE@@${name}&beat=${JSON.stringify({ ...beat, serviceName: `BLUE@@${name}` })}`,
  ],
  "npm, with no ip or port parameter": (name, beat) => [
    { serviceName: `BLUE@@${name}`, namespaceId: "public", beat: { ...beat, serviceName: `BLUE@@${name}` } },
  ],
};

test.for(Object.keys(BEATS))("a beat as sent by %s works on every node", async (sdk, { service }) => {
  const instance = newInstance({ weight: 2, metadata: { note: "a=b c" } });
  for (const node of nodes) {
    const beat = { ...instance, cluster: "east" };
    const { status, text } = await callV1(node, "PUT", "/instance/beat", ...BEATS[sdk](service, beat));
    expect([status, text]).toEqual([200, expect.stringContaining('"code":10200')]);
    expect((await list(node, `BLUE@@${service}`)).hosts).toMatchObject([{ ...instance, clusterName: "east" }]);
  }
  await expectListed(nodes, service, []);
});
