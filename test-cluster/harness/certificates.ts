import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createTempFolder } from "./processes.ts";

const NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2".split(" ");

export interface Certificate {
  certFile: string;
  keyFile: string;
  caFile: string;
  /** What the files held at first, in the form that a TLS client takes. */
  pems: { cert: string; key: string; ca: string };
}

/** A new certificate authority, whose files last as long as this process. */
export function createAuthority() {
  const { path } = createTempFolder();
  let count = 0;

  function create(name: string, flags: string[]) {
    const [certFile, keyFile] = [join(path, `${count}.crt`), join(path, `${count}.key`)];
    count++;
    const output = ["-subj", `/CN=${name}`, "-out", certFile, "-keyout", keyFile];
    execFileSync("openssl", [...NEW_CERTIFICATE, ...output, ...flags], { stdio: "pipe" });
    return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
  }

  const root = create("authority", []);
  return {
    /** It serves a server and a client alike. `name` is its common name. */
    issue(name = "node", altNames = "IP:127.0.0.1"): Certificate {
      const { certFile, keyFile, cert, key } = create(name, [
        ...["-CA", root.certFile, "-CAkey", root.keyFile],
        ...["-addext", `subjectAltName=${altNames}`, "-addext", "basicConstraints=CA:FALSE"],
      ]);
      return { certFile, keyFile, caFile: root.certFile, pems: { cert, key, ca: root.cert } };
    },
  };
}
