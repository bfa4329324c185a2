// On SIGUSR2, prints the memory still in use after a full collection. Resident size would mostly show garbage.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

process.on("SIGUSR2", () => {
  // The first collection frees buffers in the background, and the second waits for that.
  collect();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  console.log(JSON.stringify({ liveBytes: heapUsed + external }));
});
