/** Builds the command that the suites on real processes run. */
export async function setup() {
  await import("../../scripts/build.mjs");
}
