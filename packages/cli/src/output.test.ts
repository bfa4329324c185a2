import { expect, test } from "vitest";
import { forTerminal } from "./config/diff.ts";
import { formatJson, formatTable } from "./output.ts";

test("a table aligns Chinese text and numbers, and a cell cannot forge a row or command the terminal", () => {
  const rows = [
    ["订单", 5, true],
    ["a\n\u001b[2J", 120, undefined],
  ];
  expect(formatTable(["NAME", "N", "UP"], rows).split("\n")).toEqual([
    "NAME            N  UP",
    "订单            5  yes",
    String.raw`a\n\u001b[2J  120  -`,
  ]);
});

test("JSON holds no control characters, and parses to the same value", () => {
  const value = { text: "\u009b\u202e\u{e0041}名" };
  expect(formatJson(value, 0)).toBe(String.raw`{"text":"\u009b\u202e\udb40\udc41名"}`);
  expect(JSON.parse(formatJson(value))).toEqual(value);
});

test("a diff on a terminal shows what is otherwise invisible", () => {
  expect(forTerminal("-\ufeffa\r\n+\ta\u001b[0m", false)).toBe("-\\ufeffa\\r\n+\ta\\u001b[0m");
});
