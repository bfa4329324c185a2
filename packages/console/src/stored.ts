import { useSyncExternalStore } from "react";

/** A value outside React that components can follow. */
export function createValue<Value>(initial: Value, onSet?: (value: Value) => void) {
  let value = initial;
  const listeners = new Set<() => void>();
  const get = () => value;
  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  return {
    get,
    useValue: () => useSyncExternalStore(subscribe, get),
    set(next: Value): void {
      value = next;
      onSet?.(next);
      for (const listener of listeners) listener();
    },
  };
}

export const storageKey = (name: string) => `muster.v1.${name}`;

/** One that outlives a reload. Where the browser's storage is full or forbidden, it lives in memory only. */
export function createStored<Value>(area: "localStorage" | "sessionStorage", name: string, fallback: Value) {
  const key = storageKey(name);
  function read(): Value {
    try {
      return JSON.parse(window[area].getItem(key) ?? "null") ?? fallback;
    } catch {
      return fallback;
    }
  }
  return createValue(read(), (value) => {
    try {
      window[area].setItem(key, JSON.stringify(value));
    } catch (error) {
      // An older value must not come back in its place.
      if ((error as Error).name === "QuotaExceededError") window[area].removeItem(key);
    }
  });
}
