import { ApiError, type Connection, type Node, type ServiceInfo } from "@muster/core";
import type { Host } from "./host.ts";
import { SdkConnection } from "./sdk-connection.ts";
import type { World } from "./world.ts";

/** A consumer. As the Go and Python SDKs do, it ignores a list whose stamp does not rise. */
export class Subscriber {
  readonly service: string;
  readonly sdk: SdkConnection;
  /** Each list that it applied. */
  readonly lists: ServiceInfo[] = [];

  constructor(world: World, service: string, host?: Host) {
    this.service = service;
    const apply = (info?: ServiceInfo) => info && info.stamp > (this.lists.at(-1)?.stamp ?? 0) && this.lists.push(info);
    const subscribe = ({ connections }: Node, connection: Connection) => {
      try {
        return connections.subscribe(connection, service, "");
      } catch (error) {
        // The node does not know yet, and will push once it does.
        if (!(error instanceof ApiError)) throw error;
      }
    };
    this.sdk = new SdkConnection(world, host, { redo: () => this.sdk.call(subscribe, apply), onPush: apply });
    world.subscribers.push(this);
  }

  get ports(): number[] | undefined {
    return this.lists.at(-1)?.hosts.map(({ port }) => port);
  }
}
