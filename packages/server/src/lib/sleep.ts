import type { Clock } from "@muster/core";

export const sleep = (clock: Clock, delayMs: number) => new Promise<void>((resolve) => clock.after(delayMs, resolve));
