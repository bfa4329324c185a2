// The program behind startProvider. Its open stream keeps it running.
import { connectGrpc } from "./grpc-client.ts";

const { grpcPort, service, instance } = JSON.parse(process.argv[2] ?? "");
const client = await connectGrpc({ grpcPort });
await client.register(service, instance);
console.log("registered");
