/** Both servers' clients must stay on loopback, and the harness's gRPC client dials only 127.0.0.1. */
export function parseNacosAddress(address: string | undefined) {
  const port = Number(/^127\.0\.0\.1:(\d+)$/.exec(address?.trim() ?? "")?.[1]);
  if (!(port > 0 && port + 1000 <= 65_535)) {
    throw new Error(`Give the address of a Nacos server as 127.0.0.1:PORT, not ${JSON.stringify(address)}.`);
  }
  return { address: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, port, grpcPort: port + 1000 };
}
