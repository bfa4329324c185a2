// Answers name look-ups from the JSON object in the file HOSTS_FILE. No name reaches a real resolver.
import dns from "node:dns";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";

/** @typedef {(error: Error | null, found?: string | dns.LookupAddress[], family?: number) => void} Callback */

/** @param {string} name @param {dns.LookupOptions | Callback} options @param {Callback} callback */
function lookup(name, options, callback = /** @type {Callback} */ (options)) {
  const address = isIP(name) ? name : JSON.parse(readFileSync(String(process.env.HOSTS_FILE), "utf8"))[name];
  setImmediate(() => {
    if (!address) callback(Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: "ENOTFOUND" }));
    else if (typeof options === "object" && options.all) callback(null, [{ address, family: 4 }]);
    else callback(null, address, 4);
  });
}

Object.assign(dns, { lookup });
