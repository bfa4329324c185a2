import { defineConfig } from "vite";

export default defineConfig({
  // With relative addresses, the console also works under a proxy's path prefix.
  base: "./",
  logLevel: "warn",
  // The node puts a fresh value in its place. CodeMirror needs it for its style sheet.
  html: { cspNonce: "MUSTER_NONCE" },
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // One file, so that a page stays whole when its node dies or is upgraded.
    chunkSizeWarningLimit: 1200,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
