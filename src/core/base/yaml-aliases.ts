import { isAlias, visit, type Document, type Node } from "yaml";
import { JSON_FAULTS, MAX_NESTING } from "./json.js";

const MAX_REPEATED_NODES = 1_000_000;
/** The document, and a map and a pair for each level. */
const MAX_ANCESTORS = 1 + 2 * MAX_NESTING;

export type Refusal = (node: Node, problem: string) => Error;

/**
 * Puts each anchored node in the place of its aliases. The library would search the document for each alias, which takes
 * many seconds for a few thousand.
 */
export function expandAliases(document: Document, refusal: Refusal): void {
  const anchored = new Map<string, Node>();
  const seen = new Set<Node>();
  let lastAlias: Node | undefined;
  let repeated = 0;
  visit(document, {
    Node(_, node, ancestors) {
      if (isAlias(node)) {
        const target = anchored.get(node.source);
        if (!target) throw refusal(node, `*${node.source} has no anchor before it`);
        if (ancestors.includes(target))
          throw refusal(node, `*${node.source} is inside its own anchor, so it has no end`);
        lastAlias = node;
        // The visit goes on into it, and so counts all that it repeats.
        return target;
      }
      if (lastAlias && seen.has(node)) {
        if (ancestors.length > MAX_ANCESTORS) throw refusal(lastAlias, `it ${JSON_FAULTS.too_deep}`);
        if (++repeated > MAX_REPEATED_NODES)
          throw refusal(lastAlias, `its aliases repeat more than ${MAX_REPEATED_NODES} keys and values`);
      } else {
        seen.add(node);
        if (node.anchor) anchored.set(node.anchor, node);
      }
      return undefined;
    },
  });
}
