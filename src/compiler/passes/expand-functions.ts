import type { Graph, Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { map } from '../graph/ops/elementwise.js';
import { type Replacer, rewrite, rewriteNodes } from '../graph/rewrite.js';
import { postOrder } from '../vocabulary/order.js';
import { SCALAR_OPERATORS } from '../vocabulary/scalar-operators.js';

/** Writes each named function in terms of the operators that the engine has. Derivatives must be taken before. */
export function expandFunctions(graph: Graph): Graph {
  const expand: Replacer = (node) => {
    const own = node.op === 'elementwise' ? SCALAR_OPERATORS[node.operator] : undefined;
    if (!own || !('expansion' in own)) return node;
    const result = broadcast(cast(map(own.expansion, node.inputs), node.dtype), node.shape);
    // An expansion may itself use named functions.
    const isGiven = (x: Node): boolean => node.inputs.includes(x);
    const fresh = postOrder([result], (x) => (isGiven(x) ? [] : x.inputs)).filter((x) => !isGiven(x));
    return rewriteNodes(fresh, expand)(result);
  };
  return rewrite(graph, expand);
}
