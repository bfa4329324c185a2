// Bad inputs for the `*.fuzz.test.ts` files. FUZZ_RUNS sets how many each property gets, and FUZZ_SEED which.
import fc from "fast-check";
import { test } from "vitest";

const RUNS = Number(process.env.FUZZ_RUNS ?? 300);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
/** Far more than any input should take, even on a busy machine. */
const HANG_MS = 10_000;

export const ODD_NAMES = ["__proto__", "constructor", "prototype", "toString", "hasOwnProperty"];

export function fuzz<Input>(name: string, inputs: fc.Arbitrary<Input>, check: (input: Input) => unknown): void {
  const builtIns = () => Reflect.ownKeys(Object.prototype).length + Reflect.ownKeys(Object).length;
  test(name, { timeout: 60_000 + 50 * RUNS }, async () => {
    const before = builtIns();
    const property = fc.asyncProperty(inputs, async (input) => {
      const startedAtMs = performance.now();
      await check(input);
      if (performance.now() - startedAtMs > HANG_MS) throw new Error("This input took too long.");
      if (builtIns() !== before) throw new Error("This input changed Object or its prototype.");
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, timeout: HANG_MS, includeErrorInReport: true });
  });
}

const edit = fc.record({
  at: fc.noBias(fc.nat()),
  removes: fc.constantFrom(undefined, undefined, undefined, 0, 1, 8, Number.POSITIVE_INFINITY),
  adds: fc.oneof(
    fc.uint8Array({ minLength: 1, maxLength: 1 }),
    fc.uint8Array({ maxLength: 8 }),
    fc
      .constantFrom("\xff\xff\xff\xff\x0f", "\0", "\xdd\x7f\xff\xff\xff", ...ODD_NAMES)
      .map((text) => Buffer.from(text, "latin1")),
  ),
});

/** One of the samples with a few bytes overwritten, added or cut off, or else noise. */
export function damaged(...samples: Uint8Array[]): fc.Arbitrary<Buffer> {
  const edited = fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) =>
      edits.reduce((bytes, { at, adds, removes = adds.length }) => {
        const from = at % (bytes.length + 1);
        return Buffer.concat([bytes.subarray(0, from), adds, bytes.subarray(from + removes)]);
      }, Buffer.from(sample)),
    );
  const noise = fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes));
  return fc.oneof({ arbitrary: edited, weight: 9 }, { arbitrary: noise, weight: 1 });
}

const oddValue = fc.oneof(
  fc.constantFrom(...ODD_NAMES, "", null, -1, 0.5, 2 ** 32, 1e308, Number.NaN, "\ud800", "x".repeat(2_000)),
  fc.constantFrom(...ODD_NAMES).map((name) => ({ [name]: { polluted: "yes" } })),
  fc.jsonValue({ maxDepth: 2 }),
);

/** One of the samples with one value, at any depth, replaced by an odd one. */
export function reshaped(...samples: object[]): fc.Arbitrary<unknown> {
  const pathsOf = (value: unknown): string[][] => [
    [],
    ...Object.entries(typeof value === "object" ? (value ?? {}) : {}).flatMap(([key, inner]) =>
      pathsOf(inner).map((path) => [key, ...path]),
    ),
  ];
  function replace(value: unknown, [key, ...rest]: string[], odd: unknown): unknown {
    if (key === undefined) return odd;
    const inner = replace(Object(value)[key], rest, odd);
    return Array.isArray(value) ? value.with(Number(key), inner) : { ...Object(value), [key]: inner };
  }
  const places = samples.flatMap((sample) => pathsOf(sample).map((path) => ({ sample, path })));
  return fc
    .tuple(fc.noBias(fc.constantFrom(...places)), oddValue)
    .map(([{ sample, path }, odd]) => replace(sample, path, odd));
}
