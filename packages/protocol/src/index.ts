export { BiRequestStreamClient, BiRequestStreamService, Payload, RequestClient, RequestService } from "./gen/nacos.ts";
