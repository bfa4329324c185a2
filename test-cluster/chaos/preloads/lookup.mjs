// Answers name look-ups from the JSON object in the file HOSTS_FILE. No name reaches a real resolver.
import dns from "node:dns";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";

dns.lookup = (name, options, callback = options) => {
  const address = isIP(name) ? name : JSON.parse(readFileSync(process.env.HOSTS_FILE, "utf8"))[name];
  setImmediate(() => {
    if (!address) callback(Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: "ENOTFOUND" }));
    else if (options.all) callback(null, [{ address, family: 4 }]);
    else callback(null, address, 4);
  });
};
