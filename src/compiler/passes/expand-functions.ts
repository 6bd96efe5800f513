import type { Graph, Node, NodeOf } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { map } from '../graph/ops/elementwise.js';
import { type Replacer, readersIn, rewrite, rewriteNodes } from '../graph/rewrite.js';
import { call, type Formula, times, X } from '../vocabulary/formula.js';
import { postOrder } from '../vocabulary/order.js';
import { type Operator, SCALAR_OPERATORS } from '../vocabulary/scalar-operators.js';

/** These are x times a gate. Where a slope computes the gate anyway, that product is the cheaper way. */
const GATES: Partial<Record<Operator, Operator>> = { silu: 'sigmoid', gelu: 'normalCdf' };

/** Writes each named function in terms of the operators that the engine has. Derivatives must be taken before. */
export function expandFunctions(graph: Graph): Graph {
  const readers = readersIn(graph);
  const expansionOf = ({ operator, inputs }: NodeOf<'elementwise'>): Formula | undefined => {
    const [own, gate] = [SCALAR_OPERATORS[operator], GATES[operator]];
    if ('expansion' in own) return own.expansion;
    const isShared = gate && readers.get(inputs[0])?.some((x) => x?.op === 'elementwise' && x.operator === gate);
    return isShared ? times(X, call(gate, X)) : undefined;
  };
  const expand: Replacer = (node, original) => {
    const expansion = original.op === 'elementwise' && expansionOf(original);
    if (!expansion) return node;
    const result = broadcast(cast(map(expansion, node.inputs), node.dtype), node.shape);
    // An expansion may itself use named functions.
    const isGiven = (x: Node): boolean => node.inputs.includes(x);
    const fresh = postOrder([result], (x) => (isGiven(x) ? [] : x.inputs)).filter((x) => !isGiven(x));
    return rewriteNodes(fresh, expand)(result);
  };
  return rewrite(graph, expand);
}
