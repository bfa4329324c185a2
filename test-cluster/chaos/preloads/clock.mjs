// Shifts the wall clock by the milliseconds in the file CLOCK_OFFSET_FILE, which SIGUSR2 makes it read again.
import { readFileSync } from "node:fs";

const read = () => Number(readFileSync(String(process.env.CLOCK_OFFSET_FILE), "utf8"));
let offsetMs = read();
process.on("SIGUSR2", () => {
  offsetMs = read();
});

const trueNow = Date.now;
Date.now = () => trueNow() + offsetMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
});
