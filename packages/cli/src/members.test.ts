import { expect, test } from "vitest";
import { isLoopback } from "./address.ts";
import { parseMembers, toMember } from "./members.ts";

const parse = (text) => parseMembers(text, 7000, "cluster.conf").map(toMember);

test.each([
  ["127.0.0.1:8848", "127.0.0.1:8848", "127.0.0.1", 9849],
  ["127.0.0.1:8848:5000", "127.0.0.1:8848", "127.0.0.1", 5000],
  ["127.0.0.1:65535:5000", "127.0.0.1:65535", "127.0.0.1", 5000],
  ["127.0.0.1 : 08848", "127.0.0.1:8848", "127.0.0.1", 9849],
  ["Muster-0.muster_peers", "muster-0.muster_peers:7000", "muster-0.muster_peers", 8001],
  ["[0:0:0:0:0:0:0:1]:8848:5000", "[::1]:8848", "::1", 5000],
  ["[::1]", "[::1]:7000", "::1", 8001],
  ["a:8848?raft_port=7848&weight=1", "a:8848", "a", 9849],
  ["a?raft_port=7848", "a:7000", "a", 8001],
])("%s is the member %s", (text, id, host, peerPort) => {
  expect(parse(text)).toEqual([{ id, host, peerPort }]);
});

test("a cluster.conf may have comments, blank lines, spaces and commas", () => {
  const text = "#2024-01-05T10:00:00\n\n  a:1 # rack 1, row 2\n#x:9\n\tb:2, c:3,\n";
  expect(parse(text).map((member) => member.id)).toEqual(["a:1", "b:2", "c:3"]);
});

test.each([
  ["a:1\nb:0", /"b:0" in line 2 of cluster.conf: a port is a whole number from 1 to 65535/],
  ["a:", /a port is/],
  ["a:1:x", /a port is/],
  ["a:1:2:3", /write host:port/],
  ["::1", /IPv6 address in brackets/],
  ["http://a:8848", /write host:port/],
  ["a:1 b:2", /commas between members/],
  ["a:1?raft_port=2 b:2", /commas between members/],
  ["a:1?raft_port=2;b:2", /commas between members/],
  ["127.0.0.256:8848", /a host is an IP address or a name/],
  ["127.0.0.1.8848", /a host is an IP address or a name/],
  ["[a]:1", /a host is an IP address or a name/],
  ["a:7000\nA:7000:5000", /a:7000 is listed again in line 2/],
  ["a,a:7000", /a:7000 is listed again/],
  ["a:65000", /peer port of a:65000 .* over 65535/],
  ["# nobody\n,\n", /no members in cluster.conf/],
])("%j is refused", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("a cluster has a limit", () => {
  const hosts = (count) => Array.from({ length: count }, (_, index) => `node${index}`).join();
  expect(parse(hosts(256))).toHaveLength(256);
  expect(() => parse(hosts(257))).toThrow(/at most 256/);
});

test("only localhost and loopback addresses are loopback", () => {
  const near = ["localhost", "127.0.0.1", "127.9.8.7", "::1", "::ffff:127.0.0.1"];
  const far = ["0.0.0.0", "::", "192.0.2.1", "127.example.com", "localhost.example.com"];
  expect([...near, ...far].filter(isLoopback)).toEqual(near);
});
