import { ApiError } from "../errors.ts";
import { CLIENT_BYTES_MAX } from "../limits.ts";
import { type Publication, type ServiceKey, samePublication } from "../model/instance.ts";
import type { Client, ClientKind, Owner } from "../model/owner.ts";
import { nextRevision } from "../model/progress.ts";
import {
  bucketOf,
  type ClientSyncData,
  digestOf,
  hashPublication,
  publicationBytes,
  textBytes,
} from "../model/sync-data.ts";
import type { Context } from "./context.ts";

export type Clients = ReturnType<typeof createClients>;

/** The only writer of records, this node's and its copies of others'. It keeps the digests and raises the events. */
export function createClients({ self, bus }: Context) {
  function toggleDigest(client: Client): void {
    const { digests } = client.owner;
    digests[client.bucket] = (digests[client.bucket] as number) ^ digestOf(client);
  }

  /** Takes the record out of its digest, to be changed and then handed to `commit`. */
  function edit(owner: Owner, id: string, kind: ClientKind): Client {
    const held = owner.clients.get(id);
    if (held) {
      toggleDigest(held);
      return held;
    }
    const bucket = bucketOf(id, kind);
    const client = {
      owner,
      id,
      kind,
      bucket,
      revision: 0,
      publications: new Map(),
      contentHash: 0,
      instanceCount: 0,
      bytes: textBytes(id),
    };
    owner.clients.set(id, client);
    return client;
  }

  function commit(client: Client, revision: number): void {
    client.revision = revision;
    if (client.publications.size > 0) {
      toggleDigest(client);
      bus.emit("ClientChanged", { client });
    } else {
      client.owner.clients.delete(client.id);
      bus.emit("ClientDisconnect", { client });
    }
  }

  function account(client: Client, publication: Publication, sign: 1 | -1): void {
    client.contentHash ^= hashPublication(publication);
    client.instanceCount += sign * publication.instances.length;
    client.bytes += sign * publicationBytes(publication);
  }

  function put(client: Client, publication: Publication): void {
    const held = client.publications.get(publication.service);
    if (held && samePublication(held, publication)) return;
    if (held) account(client, held, -1);
    account(client, publication, 1);
    client.publications.set(publication.service, publication);
    bus.emit("ClientRegisterService", { client, publication });
  }

  function drop(client: Client, publication: Publication): void {
    account(client, publication, -1);
    client.publications.delete(publication.service);
    bus.emit("ClientDeregisterService", { client, publication });
  }

  function checkSize(id: string, publication: Publication): void {
    const client = self.clients.get(id);
    const held = client?.publications.get(publication.service);
    const bytes =
      (client?.bytes ?? textBytes(id)) + publicationBytes(publication) - (held ? publicationBytes(held) : 0);
    if (bytes <= CLIENT_BYTES_MAX) return;
    const cause = `This registration would take client ${id} to ${bytes} bytes; the limit is ${CLIENT_BYTES_MAX}.`;
    throw new ApiError("limit_exceeded", `${cause} Spread its instances over more clients, or shorten their metadata.`);
  }

  return {
    /** What one of this node's own clients holds for a service. */
    own(id: string, service: ServiceKey): Publication | undefined {
      return self.clients.get(id)?.publications.get(service);
    },

    /** Sets what one of this node's own clients holds for a service. */
    publish(id: string, kind: ClientKind, publication: Publication): void {
      checkSize(id, publication);
      const client = edit(self, id, kind);
      put(client, publication);
      commit(client, nextRevision(self.progress));
    },

    withdraw(id: string, service: ServiceKey): void {
      const client = self.clients.get(id);
      const publication = client?.publications.get(service);
      if (!client || !publication) return;
      drop(edit(self, id, client.kind), publication);
      commit(client, nextRevision(self.progress));
    },

    /** Makes the copy of another owner's record equal to `data`, with an event for each difference. */
    replace(owner: Owner, data: ClientSyncData): void {
      const client = edit(owner, data.id, data.kind);
      for (const publication of data.publications) put(client, publication);
      if (client.publications.size > data.publications.length) {
        const kept = new Set(data.publications.map((publication) => publication.service));
        for (const held of client.publications.values()) if (!kept.has(held.service)) drop(client, held);
      }
      commit(client, data.revision);
    },

    remove(owner: Owner, id: string): void {
      const client = owner.clients.get(id);
      if (!client) return;
      toggleDigest(client);
      for (const publication of client.publications.values()) drop(client, publication);
      commit(client, owner === self ? nextRevision(self.progress) : client.revision);
    },
  };
}
