import { expect, test, vi } from "vitest";
import { createEventBus } from "./event-bus.ts";

test("every listener sees events in one order, even when a listener raises one", () => {
  const bus = createEventBus({ error: vi.fn() });
  const seen = [];
  bus.on("first", () => bus.emit("second", 2));
  bus.on("first", (value) => seen.push(value));
  bus.on("second", (value) => seen.push(value));
  bus.emit("first", 1);
  expect(seen).toEqual([1, 2]);
});

test("a listener that throws is logged, and stops neither the others nor later events", () => {
  const log = { error: vi.fn() };
  const bus = createEventBus(log);
  const seen = [];
  bus.on("event", () => {
    throw new Error("broken");
  });
  bus.on("event", (value) => seen.push(value));
  bus.emit("event", 1);
  bus.emit("event", 2);
  expect(seen).toEqual([1, 2]);
  expect(log.error).toHaveBeenCalledTimes(2);
});
