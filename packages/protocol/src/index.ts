export * from "./config-messages.ts";
export * as configNames from "./config-names.ts";
export * as distro from "./gen/distro.ts";
export { BiRequestStreamService, Payload, RequestService } from "./gen/nacos.ts";
export * as names from "./names.ts";
export * from "./naming-messages.ts";
export * from "./payload.ts";
