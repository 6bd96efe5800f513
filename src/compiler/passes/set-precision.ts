import { type Graph, labelled, makeNode, type Node, remake, rulesOf } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { constant } from '../graph/ops/constant.js';
import { namedWeight } from '../graph/ops/weight.js';
import { liveNodes, withNodes } from '../graph/rewrite.js';
import { isSymbolic, makeTensor } from '../graph/tensors.js';

/** Makes every float32 tensor a float64 one. */
export function widen(graph: Graph): Graph {
  const nodes = new Map<Node, Node>();
  const widened = (node: Node): Node => {
    const inputs = node.inputs.map((x) => nodes.get(x) as Node);
    if (node.dtype !== 'float32') return remake(node, inputs);
    if (node.op === 'cast') return cast(inputs[0], 'float64');
    if (node.op === 'weight')
      return namedWeight(makeTensor('float64', node.value.shape, [...node.value.elements]), node.weight);
    if (node.op !== 'constant') return makeNode(rulesOf(node), { ...node, dtype: 'float64' }, inputs);
    const { shape, elements } = node.value;
    const exact = node.exact ?? (isSymbolic(elements) ? elements : Float64Array.from(elements));
    return constant(makeTensor('float64', shape, exact), node.weight);
  };
  for (const node of liveNodes(graph))
    nodes.set(
      node,
      labelled(node.label, () => widened(node)),
    );
  return withNodes(graph, (node) => nodes.get(node) as Node);
}
