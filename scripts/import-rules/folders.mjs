// Which way imports point between the folders of a package. Tests and fixtures may import from anywhere.
import { options } from "./options.mjs";

const SERVER = "^packages/server/src/";
/** From the top down. A name that ends in a slash is a folder. */
const SERVER_ORDER = [
  "index.ts",
  "server.ts",
  "features/",
  "operator-route.ts",
  "nacos/",
  "feature.ts",
  "cluster/",
  "ports/",
  "access/",
  "options.ts",
  "lib/",
];
const TYPES_ONLY = ["type-only", "type-import"];

const inServer = (name) => SERVER + name.replace(/\.ts$/, "\\.ts$");

const rules = [
  { name: "circle-of-folders", scope: "folder", from: { path: "^packages/" }, to: { circular: true } },
  ...SERVER_ORDER.slice(1).map((name, above) => ({
    name: "import-points-up",
    comment: `In the server, imports point down: ${SERVER_ORDER.join(" > ")}.`,
    from: { path: inServer(name) },
    to: { path: SERVER_ORDER.slice(0, above + 1).map(inServer) },
  })),
  {
    name: "outside-the-order",
    comment: `Each file of the server belongs to one of ${SERVER_ORDER.join(", ")}.`,
    from: {},
    to: { path: SERVER, pathNot: SERVER_ORDER.map(inServer) },
  },
  {
    name: "feature-imports-feature",
    comment: "Import only its types, and have server.ts hand over the rest.",
    from: { path: `${SERVER}features/([^/]+)` },
    to: { path: `${SERVER}features/`, pathNot: `${SERVER}features/$1/`, dependencyTypesNot: TYPES_ONLY },
  },
  {
    name: "lib-knows-muster",
    comment: "lib/ may take only types from another package.",
    from: { path: `${SERVER}lib/` },
    to: { path: "^packages/", pathNot: "^packages/server/", dependencyTypesNot: TYPES_ONLY },
  },
];

export default {
  forbidden: rules.map((rule) => ({ severity: "error", ...rule })),
  options: { ...options, exclude: { path: ["\\.test\\.ts$", "^packages/.*/fixtures/"] } },
};
