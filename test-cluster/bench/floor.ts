// The floor: a grpc-js server that parses each request and answers with bytes made in advance.
import {
  Server,
  ServerCredentials,
  type ServerDuplexStream,
  type ServerUnaryCall,
  type sendUnaryData,
} from "@grpc/grpc-js";
import { BiRequestStreamService, encodePayload, Payload, RequestService, readBody } from "@muster/protocol";
import { CONFIG_CONTENT, instances, QUERIED_INSTANCES } from "./workload.ts";

const answer = (type: string, fields = {}) =>
  encodePayload(type, JSON.stringify({ resultCode: 200, errorCode: 0, success: true, ...fields }));

/** With the fields that a server adds, so that the answer is as long as a real one. */
const hosts = instances(QUERIED_INSTANCES).map((host) => ({
  ...host,
  instanceId: `${host.ip}#${host.port}#DEFAULT#DEFAULT_GROUP@@query-00000000`,
  serviceName: "DEFAULT_GROUP@@query-00000000",
  instanceHeartBeatInterval: 5000,
  instanceHeartBeatTimeOut: 15000,
  ipDeleteTimeout: 30000,
}));

const ANSWERS = new Map([
  ["ServerCheckRequest", answer("ServerCheckResponse", { supportAbilityNegotiation: true })],
  ["InstanceRequest", answer("InstanceResponse", { type: "registerInstance" })],
  ["ServiceQueryRequest", answer("QueryServiceResponse", { serviceInfo: { hosts } })],
  ["ConfigQueryRequest", answer("ConfigQueryResponse", { content: CONFIG_CONTENT })],
]);
const OTHER = answer("Response");

const codec = {
  requestDeserialize: (bytes: Buffer) => Payload.decode(bytes),
  responseSerialize: (bytes: Buffer) => bytes,
};
const server = new Server({ "grpc.enable_channelz": 0 });
server.addService(
  {
    request: { ...RequestService.request, ...codec },
    requestBiStream: { ...BiRequestStreamService.requestBiStream, ...codec },
  },
  {
    request({ request }: ServerUnaryCall<Payload, Buffer>, reply: sendUnaryData<Buffer>) {
      readBody(request);
      reply(null, ANSWERS.get(request.metadata?.type ?? "") ?? OTHER);
    },
    requestBiStream(stream: ServerDuplexStream<Payload, Buffer>) {
      stream.once("data", () => stream.write(encodePayload("SetupAckRequest", "{}")));
    },
  },
);
server.bindAsync(`127.0.0.1:${process.argv[2]}`, ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
});
// Only an orderly exit writes a profile.
process.on("SIGTERM", () => process.exit());
