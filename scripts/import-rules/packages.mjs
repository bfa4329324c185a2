// What a package may import. These rules bind its tests too.
import { readdirSync, readFileSync } from "node:fs";
import { options } from "./options.mjs";

const PACKAGES = new URL("../../packages/", import.meta.url);
/** The root package runs every test, so it alone declares these. */
const TEST_TOOLS = "^node_modules/(vitest|fast-check)/";
const TESTS = "\\.test\\.ts$";

/** A link in node_modules resolves to the workspace's own folder, which dependency-cruiser holds against no manifest. */
function declaredWorkspacesOnly(folder) {
  const manifest = JSON.parse(readFileSync(new URL(`${folder}/package.json`, PACKAGES), "utf8"));
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies })
    .filter((name) => name.startsWith("@muster/"))
    .map((name) => name.slice("@muster/".length));
  return {
    name: "undeclared-package",
    comment: `Declare it in packages/${folder}/package.json.`,
    from: { path: `^packages/${folder}/` },
    to: { path: "^packages/", pathNot: `^packages/(${[folder, ...declared].join("|")})/` },
  };
}

const UNDECLARED = ["npm-no-pkg", "npm-unknown"];
const undeclaredLibrary = { name: "undeclared-library", comment: "Declare it in the package's own package.json." };

const rules = [
  ...readdirSync(PACKAGES).map(declaredWorkspacesOnly),
  { ...undeclaredLibrary, from: { pathNot: TESTS }, to: { dependencyTypes: UNDECLARED } },
  { ...undeclaredLibrary, from: { path: TESTS }, to: { dependencyTypes: UNDECLARED, pathNot: TEST_TOOLS } },
  {
    name: "second-version",
    comment: "Declare the same version as the root package does, since dist/ runs with the root's.",
    from: {},
    to: { path: "^packages/[^/]+/node_modules/" },
  },
  {
    name: "path-into-package",
    comment: "Import another package by its name, and so only what it exports.",
    from: { path: "^packages/([^/]+)/" },
    to: { path: "^packages/", pathNot: "^packages/$1/", dependencyTypes: ["local"] },
  },
  { name: "unresolved", from: {}, to: { couldNotResolve: true } },
  { name: "circle-of-files", from: {}, to: { circular: true } },
];

export default { forbidden: rules.map((rule) => ({ severity: "error", ...rule })), options };
