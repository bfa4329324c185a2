interface Event {
  atMs: number;
  order: number;
  callback: (() => void) | undefined;
}

const isBefore = (a: Event, b: Event) => (a.atMs - b.atMs || a.order - b.order) < 0;

/** Simulated time: a binary heap of callbacks. */
export class Scheduler {
  nowMs = 0;
  afterEach = () => {};
  #heap: Event[] = [];
  #count = 0;

  after(delayMs: number, callback: () => void): () => void {
    const event: Event = { atMs: this.nowMs + delayMs, order: this.#count++, callback };
    const heap = this.#heap;
    let at = heap.length;
    for (; at > 0; at = (at - 1) >> 1) {
      const parent = heap[(at - 1) >> 1] as Event;
      if (!isBefore(event, parent)) break;
      heap[at] = parent;
    }
    heap[at] = event;
    return () => {
      event.callback = undefined;
    };
  }

  every(intervalMs: number, callback: () => void): void {
    this.after(intervalMs, () => {
      this.every(intervalMs, callback);
      callback();
    });
  }

  advance(durationMs: number): void {
    const untilMs = this.nowMs + durationMs;
    while (this.#heap[0] && this.#heap[0].atMs <= untilMs) {
      const { atMs, callback } = this.#pop();
      if (!callback) continue;
      this.nowMs = atMs;
      callback();
      this.afterEach();
    }
    this.nowMs = untilMs;
  }

  #pop(): Event {
    const heap = this.#heap;
    const first = heap[0] as Event;
    const last = heap.pop() as Event;
    if (heap.length === 0) return first;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1] as Event, heap[child] as Event)) child++;
      const earlier = heap[child] as Event;
      if (!isBefore(earlier, last)) break;
      heap[at] = earlier;
      at = child;
    }
    heap[at] = last;
    return first;
  }
}

/** One run of a node's process. What it is due to do waits while it is paused, and is lost when it dies. */
export class Process {
  alive = true;
  #backlog: (() => void)[] | undefined;
  #scheduler: Scheduler;
  #startedAtMs: number;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
    this.#startedAtMs = scheduler.nowMs;
  }

  get paused(): boolean {
    return this.#backlog !== undefined;
  }

  /** Like a real process's monotonic clock, it starts at 0. */
  nowMs = (): number => this.#scheduler.nowMs - this.#startedAtMs;

  after = (delayMs: number, callback: () => void): (() => void) => {
    let cancelled = false;
    const fire = () => cancelled || callback();
    const cancel = this.#scheduler.after(delayMs, () => this.run(fire));
    return () => {
      cancelled = true;
      cancel();
    };
  };

  run(callback: () => void): void {
    if (!this.alive) return;
    if (this.#backlog) this.#backlog.push(callback);
    else callback();
  }

  pause(): void {
    this.#backlog ??= [];
  }

  resume(): void {
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    for (const callback of backlog) this.run(callback);
  }
}
