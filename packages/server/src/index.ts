export { type Member, type RunningServer, type ServerOptions, StartError } from "./options.ts";
export { startServer } from "./server.ts";
