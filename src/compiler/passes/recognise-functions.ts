import type { Graph, Node } from '../graph/node.js';
import { compute } from '../graph/ops/elementwise.js';
import { readersIn, rewrite } from '../graph/rewrite.js';
import type { Operator } from '../vocabulary/scalar-operators.js';

const MOST_FACTORS = 2;

const numberIn = (x?: Node): number =>
  x?.op === 'constant' && x.value.elements.length === 1 ? Number(x.value.elements[0]) : NaN;

/** Most formats have no operator for SiLU or GELU, and spell them out. Constants must have been folded. */
export function recogniseFunctions(graph: Graph): Graph {
  const readers = readersIn(graph);

  /** The operator and its operand, if `root` is one of the two, and nothing else reads its parts. */
  function spelledBy(root: Node): [Operator, Node] | undefined {
    const inside = (x: Node | undefined, operator: Operator): readonly Node[] =>
      x?.op === 'elementwise' && x.operator === operator && (x === root || readers.get(x)?.length === 1)
        ? x.inputs
        : [];
    /** What is left of `x` without its constant factors, and their product. */
    const unscaled = (x: Node, factor = 1, left = MOST_FACTORS): [Node, number] => {
      if (left === 0) return [x, factor];
      const [[negated], [above, below], pair] = [inside(x, 'negate'), inside(x, 'divide'), inside(x, 'multiply')];
      const at = pair.findIndex(numberIn);
      if (at >= 0) return unscaled(pair[1 - at], factor * numberIn(pair[at]), left - 1);
      if (numberIn(below)) return unscaled(above, factor / numberIn(below), left - 1);
      return negated ? unscaled(negated, -factor, left - 1) : [x, factor];
    };
    const isAbout = (a: number, b: number): boolean => Math.abs(a / b - 1) < (root.dtype === 'float32' ? 1e-7 : 5e-16);
    const [product, outer] = unscaled(root);
    const factors = inside(product, 'multiply').map((x) => unscaled(x));
    for (const [at, [x, share]] of factors.entries()) {
      const [gate, rest] = factors[1 - at];
      const gateIs = ([operand]: readonly Node[], slope: number, height: number): boolean => {
        const [base, factor] = operand ? unscaled(operand) : [undefined, NaN];
        return base === x && isAbout(factor, slope) && outer * share * rest === height;
      };
      const terms = inside(gate, 'add');
      const erf = inside(
        terms.find((_, side) => numberIn(terms[1 - side]) === 1),
        'erf',
      );
      if (gateIs(inside(gate, 'sigmoid'), 1, 1)) return ['silu', x];
      if (gateIs(erf, Math.SQRT1_2, 0.5) || gateIs(inside(gate, 'erfc'), -Math.SQRT1_2, 0.5)) return ['gelu', x];
    }
    return undefined;
  }

  const current = new Map<Node, Node>();
  return rewrite(graph, (node, original) => {
    const found = spelledBy(original);
    current.set(original, found ? compute(found[0], current.get(found[1]) as Node) : node);
    return current.get(original) as Node;
  });
}
