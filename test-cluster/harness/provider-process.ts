import { fileURLToPath } from "node:url";
import type { Service } from "./grpc-client.ts";
import type { Instance } from "./nacos.ts";
import { type Child, spawnChild } from "./processes.ts";
import { eventually } from "./wait.ts";

/** Registers an instance over gRPC from a process of its own, which a test can then kill or pause. */
export async function startProvider(
  { grpcPort }: { grpcPort: number },
  service: Service,
  instance: Instance,
): Promise<Child & AsyncDisposable> {
  const argument = JSON.stringify({ grpcPort, service, instance });
  const child = spawnChild([process.execPath, "--import", "tsx", "provider-main.ts", argument], {
    cwd: fileURLToPath(new URL(".", import.meta.url)),
  });
  const stop = async () => void (await child.kill());
  const failure = () => new Error(`The provider did not register. Its output:\n${child.output()}`);
  try {
    await eventually(
      () => {
        if (child.isRunning() && !/^registered$/m.test(child.output())) throw failure();
      },
      { timeoutMs: 30_000 },
    );
    if (!child.isRunning()) throw failure();
  } catch (error) {
    await stop();
    throw error;
  }
  return { ...child, [Symbol.asyncDispose]: stop };
}
