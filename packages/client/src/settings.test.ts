import { expect, test } from "vitest";
import { readSettings } from "./settings.ts";

test("servers are read in the forms that Nacos users write", () => {
  const { servers, tls } = readSettings({ servers: [" a , http://b:1/nacos,\r\n", "[::1]:2:3"] });
  expect(servers).toMatchObject([
    { name: "a:8848", host: "a", grpcPort: 9848 },
    { name: "b:1", grpcPort: 1001, plainLogin: true },
    { name: "[::1]:2", host: "::1", grpcPort: 3 },
  ]);
  expect(tls).toBeUndefined();
  expect(readSettings({ servers: "https://a" }).tls).toBeDefined();
});

test.each([
  [{ servers: [] }, /at least one node/],
  [{ servers: undefined }, /options.servers must be a list/],
  [{ servers: "a,b:65000" }, /Entry 2 of options.servers/],
  [{ servers: "127.0.0.256" }, /Entry 1 of options.servers/],
  [{ servers: "https://a", tls: false }, /https/],
  [{ username: "app" }, /"username"/],
  [{ auth: { username: "app" } }, /options.auth.password/],
  [{ namespace: "a b" }, /options.namespace may hold only/],
  [{ timeoutMs: Number.NaN }, /timeoutMs/],
  [{ tls: { ca: "ca.pem" } }, /PEM content, not a path/],
  [{ tls: { key: "-----BEGIN nonsense" } }, /options.tls cannot be used/],
])("%j is refused", (options, message) => {
  expect(() => readSettings({ servers: "a", ...options })).toThrow(message);
});
