import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { damaged, fuzz } from "../../../test-cluster/security/fuzz.ts";
import { parseMembers, toMember } from "./members.ts";
import { createMembersPoll } from "./members-file.ts";

const folder = await mkdtemp(join(tmpdir(), "muster-fuzz-"));
afterAll(() => rm(folder, { recursive: true }));
const file = join(folder, "cluster.conf");
const options = { host: "127.0.0.1", port: 8848, advertise: "127.0.0.1:8848", members: [], clusterSecret: "secret" };
const TEXT = "\ufeff# nodes\r\n127.0.0.1:8848\r\n[::1]:8850:9851, node-c.test?raft_port=7848\r\n";

fuzz(
  "a damaged members file gives valid members, or is refused and changes none",
  damaged(Buffer.from(TEXT)),
  async (bytes) => {
    const outcomes = [];
    const log = { info() {}, error: ({ reason }) => outcomes.push({ reason }) };
    const poll = createMembersPoll(file, options, log, {
      setMembers: (members) => outcomes.push({ members }),
      removed: () => outcomes.push({}),
    });
    await writeFile(file, bytes);
    await poll();
    await poll();
    expect(outcomes).toHaveLength(1);
    const [{ members, reason = "" }] = outcomes;
    expect(reason).not.toContain("\n");
    if (!members) return;
    const written = members.map(({ id, peerPort }) => `${id}:${peerPort}`).join();
    expect(parseMembers(written, 1, "the test").map(toMember)).toEqual(members);
  },
);
