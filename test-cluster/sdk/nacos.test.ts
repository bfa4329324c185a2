// What Nacos does and a Muster node does not, played by a stand-in in front of a real node.
import { expect, test } from "vitest";
import { eventually } from "../harness/wait.ts";
import { refusal, startStandIn } from "./stand-in.ts";
import { at, failure, lastHas, listed, open, record, sharedNodes } from "./support.ts";

const nodes = sharedNodes(1);
const pushOf = (name, lastRefTime, hosts) => ({ requestId: "x", serviceInfo: { name, lastRefTime, hosts } });

/** Answers the next `times` requests of this type itself. */
function answer(standIn, wanted, reply, times = 1) {
  standIn.onRequest = ({ type }, forward) => (type === wanted && times-- > 0 ? reply : forward());
}

test("one instance goes as a register, several as a batch, and the last as a deregister", async () => {
  const standIn = await startStandIn(nodes[0]);
  const client = await open(standIn);
  const held = [await client.register("slot", at(1)), await client.register("slot", at(2))];
  for (const one of held) await one.deregister();
  expect(standIn.received.filter(({ body }) => body.serviceName).map(({ body }) => body)).toMatchObject([
    {
      type: "registerInstance",
      instance: { port: 1, ephemeral: true },
      namespace: "public",
      groupName: "DEFAULT_GROUP",
    },
    { type: "batchRegisterInstance", instances: [{ port: 1 }, { port: 2 }] },
    { type: "registerInstance", instance: { port: 2 } },
    { type: "deregisterInstance", instance: { port: 2 } },
  ]);
});

test("an instance that the server refuses does not take its batch with it", async () => {
  const onRequest = ({ body }, forward) =>
    JSON.stringify(body).length > 1024 ? refusal("InstanceResponse", 400, "Param check invalid:too long") : forward();
  const client = await open(await startStandIn(nodes[0], { onRequest }));
  const metadata = { methods: "x".repeat(1024) };
  const outcomes = await Promise.allSettled(
    [at(1), at(2, { metadata }), at(3)].map((one) => client.register("mixed", one)),
  );
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, "invalid_argument", undefined]);
  await expect(outcomes[0].value.update({ metadata })).rejects.toMatchObject(failure("invalid_argument", /too long/));
  await client.register("mixed", at(4));
  await listed(nodes[0], "mixed", [1, 3, 4]);
});

test.each([
  ["301, for a connection that it has forgotten", refusal("ErrorResponse", 301), 2],
  ["300, while it starts", refusal("ErrorResponse", 300), 2],
  ["503, at its rate limit", refusal("InstanceResponse", 503), 1],
  ["500", refusal("ErrorResponse", 500), 1],
])("a register survives the server's %s", async (_, reply, connections) => {
  const standIn = await startStandIn(nodes[0]);
  const client = await open(standIn);
  answer(standIn, "InstanceRequest", reply);
  await client.register("retried", at(1));
  await listed(nodes[0], "retried", [1]);
  expect(standIn.of("ConnectionSetupRequest")).toHaveLength(connections);
});

test("it waits for a server that is starting, and for a config it does not mistake that for absence", async () => {
  const standIn = await startStandIn(nodes[0]);
  answer(standIn, "ServerCheckRequest", refusal("ErrorResponse", 300), 2);
  const { config } = await open(standIn);
  await config.publish("there", "yes");
  answer(standIn, "ConfigQueryRequest", refusal("ErrorResponse", 300));
  expect(await config.get("there")).toEqual({ content: "yes", stale: false });
});

test("it works with Nacos 2.0, which acknowledges no set-up and has no fuzzy watch", async () => {
  let early = 2;
  const standIn = await startStandIn(nodes[0], {
    onPush: (message) => (message.type === "SetupAckRequest" ? undefined : message),
    onRequest({ type }, forward) {
      if (type === "ServerCheckRequest") return { type: "ServerCheckResponse", body: { resultCode: 200 } };
      return early-- > 0 ? refusal("ErrorResponse", 301) : forward();
    },
  });
  const client = await open(standIn, { group: "old" });
  const updates = record(client.watchServices("*"));
  await eventually(() => expect(updates).toMatchObject([{ names: [] }]));
  await client.register("found", at(1));
  await eventually(() => expect(updates[1]).toMatchObject({ added: ["found"] }));
  expect(standIn.of("ConnectionSetupRequest")).toHaveLength(1);
  expect(standIn.of("NamingFuzzyWatchRequest")).toEqual([]);
  await expect(client.config.watchNames("*").current()).rejects.toMatchObject(failure("unsupported"));
});

test("it follows Nacos 3's fuzzy watch of services, and lists them if that is refused", async () => {
  const standIn = await startStandIn(nodes[0]);
  const client = await open(standIn, { group: "fuzzy" });
  answer(standIn, "NamingFuzzyWatchRequest", { type: "NamingFuzzyWatchResponse", body: { resultCode: 200 } });
  const updates = record(client.watchServices("a*z"));
  const groupKeyPattern = "public>>fuzzy>>a*";
  await eventually(() => expect(standIn.of("NamingFuzzyWatchRequest")).toMatchObject([{ body: { groupKeyPattern } }]));
  const change = (name, changedType) => ({ serviceKey: `public@@fuzzy@@${name}`, changedType });
  for (const name of ["a1z", "a2z", "a3"]) {
    const contexts = [change(name, "ADD_SERVICE")];
    standIn.push("NamingFuzzyWatchSyncRequest", { groupKeyPattern, syncType: "FUZZY_WATCH_INIT_NOTIFY", contexts });
  }
  standIn.push("NamingFuzzyWatchSyncRequest", { groupKeyPattern, syncType: "FINISH_FUZZY_WATCH_INIT_NOTIFY" });
  await eventually(() => expect(updates).toMatchObject([{ names: ["a1z", "a2z"] }]));
  standIn.push("NamingFuzzyWatchChangeNotifyRequest", change("a1z", "DELETE_SERVICE"));
  await eventually(() => expect(updates[1]).toMatchObject({ removed: ["a1z"] }));
  await eventually(() => expect(standIn.of("NamingFuzzyWatchChangeNotifyResponse")).toHaveLength(5));

  answer(standIn, "NamingFuzzyWatchRequest", refusal("NamingFuzzyWatchResponse", 50310));
  await client.register("b1", at(1));
  expect((await client.watchServices("b*").current()).names).toEqual(["b1"]);
});

test("a late push is not applied, but a list from a clock that has stepped back is", async () => {
  const standIn = await startStandIn(nodes[0]);
  const client = await open(standIn);
  await client.register("stamped", at(1));
  const updates = record(client.watch("stamped"));
  await lastHas(updates, [1]);
  standIn.push("NotifySubscriberRequest", pushOf("stamped", 1, []));
  await eventually(() => expect(standIn.of("SubscribeServiceRequest")).toHaveLength(2));
  expect(updates).toHaveLength(1);

  standIn.push("NotifySubscriberRequest", pushOf("stamped", Date.now() + 3_600_000, [at(5)]));
  await eventually(() => expect(updates[1].added).toMatchObject([{ port: 5 }]));
  await client.register("stamped", at(2));
  await lastHas(updates, [1, 2]);
});

test("a push that overtakes the subscription's reply is not undone by it", async () => {
  const standIn = await startStandIn(nodes[0], { onPush: (message) => message.type === "SetupAckRequest" && message });
  const client = await open(standIn);
  standIn.onRequest = async ({ type }, forward) => {
    const reply = await forward();
    if (type !== "SubscribeServiceRequest") return reply;
    standIn.push("NotifySubscriberRequest", pushOf("raced", reply.body.serviceInfo.lastRefTime + 1, [at(1)]));
    await eventually(() => expect(standIn.of("NotifySubscriberResponse")).toHaveLength(1));
    return reply;
  };
  const watch = client.watch("raced");
  await watch.current();
  // Its reply comes after the subscription's.
  await eventually(() => expect(standIn.of("NotifySubscriberResponse")).toHaveLength(1), { intervalMs: 100 });
  await client.query("other");
  expect((await watch.current()).instances).toMatchObject([{ port: 1 }]);
});

test("it answers probes, warns of a malformed push, and moves only within its own list", async () => {
  const [standIn, stranger] = [await startStandIn(nodes[0]), await startStandIn(nodes[0])];
  const client = await open(standIn);
  standIn.push("ClientDetectionRequest", { requestId: "7" });
  standIn.push("UnheardOfRequest", { requestId: "8" });
  standIn.push("NotifySubscriberRequest", pushOf("odd", 1, [{ ip: 1 }]));
  await eventually(() => expect(client.warnings).toMatchObject([failure("server_error", /hosts.0.ip/)]));
  await eventually(() => expect(standIn.of("ClientDetectionResponse")).toMatchObject([{ body: { requestId: "7" } }]));
  expect(standIn.of("UnheardOfResponse")).toEqual([]);

  standIn.push("ConnectResetRequest", { serverIp: "127.0.0.1", serverPort: `${stranger.port}` });
  await eventually(() => expect(client.statuses.at(-1)).toEqual({ status: "connected", server: standIn.name }));
  expect(stranger.received).toEqual([]);
});
