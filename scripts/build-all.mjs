// Builds all of dist/. `npm start` and the suites build only the parts that they run.
await import("./build.mjs");
await import("./build-console.mjs");
const { buildLibraries } = await import("./libraries.mjs");
await buildLibraries(".", ["client", "dubbo"]);
