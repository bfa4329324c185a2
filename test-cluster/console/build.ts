/** Builds the console, which no other suite needs. */
export async function setup() {
  await import("../../scripts/build-console.mjs");
}
