/** How dependency-cruiser reads the packages. It parses with TypeScript 6, since 7 has no JavaScript interface. */
export const options = {
  parser: "tsc",
  // Imports of types count too.
  tsPreCompilationDeps: true,
  doNotFollow: { path: ["node_modules/", "^test-cluster/"] },
  enhancedResolveOptions: {
    exportsFields: ["exports"],
    conditionNames: ["import", "require", "node", "default"],
  },
  skipAnalysisNotInRules: true,
};
