// `@muster/core/testing`: the way into a node for tests and the simulator. The product never imports it.
import { nodeOver } from "./create-node.ts";
import type { Node, NodeOptions } from "./node.ts";
import { assembleParts, type NodeParts } from "./parts.ts";

export { hasExpired, isLost } from "./model/owner.ts";
export type { NodeParts };

export interface TestNode extends Node {
  readonly parts: NodeParts;
}

/** The same node that `createNode` makes, with its parts in reach. */
export function createTestNode(options: NodeOptions): TestNode {
  const parts = assembleParts(options);
  return { ...nodeOver(parts), parts };
}
