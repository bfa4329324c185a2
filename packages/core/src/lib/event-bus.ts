import type { Log } from "./log.ts";

export interface EventBus<Events> {
  on<Name extends keyof Events>(name: Name, listener: (event: Events[Name]) => void): void;
  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void;
}

/** A synchronous bus. An event raised by a listener waits for the current one, so all listeners see one order. */
export function createEventBus<Events>(log: Log): EventBus<Events> {
  type Listener = (event: never) => void;
  const listeners = new Map<keyof Events, Listener[]>();
  const queue: { name: keyof Events; event: unknown }[] = [];

  function deliver(name: keyof Events, event: unknown): void {
    for (const listener of listeners.get(name) ?? []) {
      try {
        listener(event as never);
      } catch (err) {
        log.error({ err, event: name }, "An event listener failed");
      }
    }
  }

  return {
    on(name, listener) {
      listeners.set(name, [...(listeners.get(name) ?? []), listener]);
    },
    emit(name, event) {
      if (queue.push({ name, event }) > 1) return;
      for (const next of queue) deliver(next.name, next.event);
      queue.length = 0;
    },
  };
}
