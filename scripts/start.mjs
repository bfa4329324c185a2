// Sets up a fresh clone, then becomes `muster dev`. In one process, arguments and signals need no passing on.
const PARENT_CHECK_INTERVAL_MS = 250;
const parent = process.ppid;

await import("./install.mjs");
await import("./build.mjs");
await import("./build-console.mjs");

// npm passes a signal to the shell that runs this script, and some shells die without passing it on.
const parentCheck = setInterval(() => {
  if (process.ppid !== parent) process.kill(process.pid, "SIGTERM");
}, PARENT_CHECK_INTERVAL_MS);
// A second signal would cut the shutdown short.
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    clearInterval(parentCheck);
    // The command is still loading, and has no handler of its own yet.
    if (process.listenerCount(signal) === 0) process.exit(0);
  });
}

process.argv.splice(2, 0, "dev");
await import("../dist/muster.js");
