import { attributesOf, type Graph, type Node } from '../graph/node.js';
import { rewrite } from '../graph/rewrite.js';
import { memoised } from '../vocabulary/order.js';
import { sizeKey } from '../vocabulary/size.js';

/** Larger constants are told apart by identity, and not by their elements. */
const MOST_COMPARED = 16;

/** Common subexpression elimination. */
export function mergeDuplicates(graph: Graph): Graph {
  let count = 0;
  const idOf = memoised((_: object) => count++);
  const plain = (_: string, value: unknown): unknown => {
    if (typeof value === 'number') return Object.is(value, -0) ? '-0' : `${value}`;
    if (!(value instanceof Float32Array || value instanceof Float64Array || value instanceof Int32Array)) return value;
    return value.length > MOST_COMPARED ? idOf(value) : [...value];
  };
  const firsts = new Map<string, Node>();
  return rewrite(graph, (node) => {
    const attributes = node.op === 'constant' ? node.value.elements : attributesOf(node);
    const key = JSON.stringify(
      [node.op, node.dtype, node.shape.map(sizeKey), node.inputs.map(idOf), attributes],
      plain,
    );
    if (!firsts.has(key)) firsts.set(key, node);
    return firsts.get(key) as Node;
  });
}
