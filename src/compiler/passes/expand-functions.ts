import type { Graph, Node, NodeOf } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { map } from '../graph/ops/elementwise.js';
import { liveNodes, type Replacer, readersIn, rewrite, rewriteNodes } from '../graph/rewrite.js';
import { call, type Formula, times, X } from '../vocabulary/formula.js';
import { postOrder } from '../vocabulary/order.js';
import { type Operator, SCALAR_OPERATORS } from '../vocabulary/scalar-operators.js';
import { foldConstants } from './fold-constants.js';

/** These are x times a gate. Where a slope computes the gate anyway, that product is the cheaper way. */
const GATES: Partial<Record<Operator, Operator>> = { silu: 'sigmoid', gelu: 'normalCdf' };

/** Writes each named function and composite in terms of the operators that the engine has. Derivatives must be taken before. */
export function expandFunctions(given: Graph): Graph {
  // A composite of constants has a quick way to its value, which its expansion would lose.
  const graph = liveNodes(given).some(({ op }) => op === 'composite') ? foldConstants(given) : given;
  const readers = readersIn(graph);
  const expansionOf = ({ operator, inputs }: NodeOf<'elementwise'>): Formula | undefined => {
    const [own, gate] = [SCALAR_OPERATORS[operator], GATES[operator]];
    if ('expansion' in own) return own.expansion;
    const isShared = gate && readers.get(inputs[0])?.some((x) => x?.op === 'elementwise' && x.operator === gate);
    return isShared ? times(X, call(gate, X)) : undefined;
  };
  const expand: Replacer = (node, original) => {
    const formula = original.op === 'elementwise' && expansionOf(original);
    const expansion = formula
      ? map(formula, node.inputs)
      : node.op === 'composite' && node.composite.expansion(...node.inputs);
    if (!expansion) return node;
    const result = broadcast(cast(expansion, node.dtype), node.shape);
    // An expansion may itself use named functions.
    const isGiven = (x: Node): boolean => node.inputs.includes(x);
    const fresh = postOrder([result], (x) => (isGiven(x) ? [] : x.inputs)).filter((x) => !isGiven(x));
    return rewriteNodes(fresh, expand)(result);
  };
  return rewrite(graph, expand);
}
