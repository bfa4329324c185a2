// Registers records from a process of its own, and closes its registry on SIGTERM.
import { createRegistry } from "@muster/dubbo";

const [address = "", ...records] = process.argv.slice(2);
const registry = await createRegistry(address);
for (const record of records) await registry.register(record);
await registry.subscribe("provider://127.0.0.1/com.acme.Own?category=configurators&version=*", () => {});
process.once("SIGTERM", () => void registry.close());
console.log("registered");
