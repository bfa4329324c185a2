import { expect, test } from "vitest";
import { formatLogLine } from "./dev-node.ts";

test("a log line reads as text, and cannot command the terminal", () => {
  const line = JSON.stringify({ level: 40, time: 1, pid: 2, hostname: "h", peer: "a\u009b", msg: "lost\n\u001b[2J" });
  expect(formatLogLine(line)).toBe(String.raw`warning: lost\n\u001b[2J peer="a\u009b"`);
  expect(formatLogLine("not JSON\u0007")).toBe(String.raw`not JSON\u0007`);
});
