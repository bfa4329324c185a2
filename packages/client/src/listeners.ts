import { MusterError } from "./errors.ts";

/** Typed events. A listener that throws does so outside the client, and stops neither it nor the other listeners. */
export class Listeners<Events> {
  readonly #byName = new Map<keyof Events, Set<(event: never) => void>>();

  constructor(...names: (keyof Events)[]) {
    for (const name of names) this.#byName.set(name, new Set());
  }

  readonly on = <Name extends keyof Events>(name: Name, listener: (event: Events[Name]) => void): (() => void) => {
    const listeners = this.#byName.get(name);
    if (!listeners || typeof listener !== "function") {
      const names = [...this.#byName.keys()].map((known) => JSON.stringify(known)).join(" or ");
      throw new MusterError("invalid_argument", `on() takes ${names}, and a function.`);
    }
    const own = (event: Events[Name]) => listener(event);
    listeners.add(own);
    return () => void listeners.delete(own);
  };

  /** Tells whether anyone listens. */
  emit<Name extends keyof Events>(name: Name, event: Events[Name]): boolean {
    const listeners = this.#byName.get(name) ?? new Set();
    for (const listener of listeners) queueMicrotask(() => listeners.has(listener) && listener(event as never));
    return listeners.size > 0;
  }
}
