/** Work that no iteration needs from an earlier one is done for all iterations at once, where products are far faster. */

import { type Graph, labelled, type Node, rulesOf } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { scanInput } from '../graph/ops/scan-input.js';
import { scanOutput } from '../graph/ops/scan-output.js';
import { type BackEdges, isOutside, pairsIn, type Region } from '../graph/regions.js';
import { rewrite } from '../graph/rewrite.js';
import { memoised, postOrder } from '../vocabulary/order.js';

/** What depends only on a loop's scanned inputs goes before it. */
function hoisted(node: Node): Node {
  const entry = node.inputs.find((x) => x.op === 'scanInput');
  if (!entry || node.op === 'scanOutput' || node.op === 'scanInput' || node.op === 'carried') return node;
  const {
    region,
    inputs: [scanned],
  } = entry;
  const stacks = node.inputs.map((x) => (x.op === 'scanInput' && x.region === region ? x.inputs[0] : undefined));
  const isReady = node.inputs.every((x, at) => stacks[at] || isOutside(x, scanned));
  const stack = isReady ? rulesOf(node).batch(node, stacks, region.tripCount) : undefined;
  return stack ? scanInput(region, stack) : node;
}

export function hoistFromLoops(graph: Graph): Graph {
  return rewrite(graph, hoisted);
}

/** What only a loop's stacked results depend on goes after it. */
export function sinkFromLoops(graph: Graph): Graph {
  const backEdges: BackEdges = new Map();
  const stackIn = memoised((region: Region) => {
    const stackOf: (node: Node) => Node | undefined = memoised((node) => {
      if (!node.regions.includes(region)) return undefined;
      if (node.op === 'scanInput' && node.region === region) return node.inputs[0];
      const stays = isRecurrent.has(node) || node.op === 'scanOutput' || node.op === 'carried';
      const batched = (): Node | undefined => rulesOf(node).batch(node, node.inputs.map(stackOf), region.tripCount);
      return labelled(node.label, () => (stays ? undefined : batched()) ?? scanOutput(region, 'all', node, backEdges));
    });
    return stackOf;
  });
  const isRecurrent = new Set<Node>();
  return rewrite(graph, (node) => {
    if (node.op !== 'scanOutput' || node.keeps !== 'all') return node;
    for (const [carried, next] of pairsIn(node.inputs).filter(([own]) => !backEdges.has(own))) {
      backEdges.set(carried, next);
      for (const own of postOrder([next], (x) => (x.regions.includes(node.region) ? x.inputs : [])))
        isRecurrent.add(own);
    }
    const [value] = node.inputs;
    return stackIn(node.region)(value) ?? broadcast(value, node.shape);
  });
}
