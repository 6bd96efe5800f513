/**
 * Leaves a loop with a value from `all` iterations, stacked along a new axis 0, or with a carried node's `final` value. After
 * that value, the inputs are each carried node that it depends on, followed by its next value.
 */

import { refuse } from '../../refusal.js';
import { makeNode, type Node, type NodeOf, sameType } from '../node.js';
import { type BackEdges, pairsIn, type Region } from '../regions.js';
import { none, notLinear, type Rules, type Some } from '../rules.js';
import { broadcast, zerosLike } from './broadcast.js';
import { moveAxis } from './transpose.js';

export type Keeping = 'all' | 'final';

declare module '../node.js' {
  interface Operations {
    scanOutput: { readonly region: Region; readonly keeps: Keeping };
  }
}

/** The scan output of a transformed value. `absent` stands in for the next value of a carried node, where that has none. */
function transformed(
  node: NodeOf<'scanOutput'>,
  images: Some,
  absent: (next: Node, carried: Node) => Node,
): Node | undefined {
  const backEdges = new Map(pairsIn(node.inputs));
  for (const [at, [carried, next]] of pairsIn(images).entries()) {
    if (carried) backEdges.set(carried, next ?? absent(node.inputs[2 * at + 2], carried));
  }
  return images[0] && scanOutput(node.region, node.keeps, images[0], backEdges);
}

const SCAN_OUTPUT: Rules<'scanOutput'> = {
  op: 'scanOutput',
  type({ region, keeps }, inputs) {
    for (const [carried, next] of pairsIn(inputs)) {
      if (!sameType(carried, next)) refuse('a loop whose state changes its type or shape');
    }
    return {
      dtype: inputs[0].dtype,
      shape: keeps === 'all' ? [region.tripCount, ...inputs[0].shape] : inputs[0].shape,
    };
  },
  regions: ({ region }, around) => around.filter((own) => own !== region),
  sizes: ({ region }) => [region.tripCount],
  // Loops are run, and transposed, whole.
  value: none,
  transpose: notLinear,
  rows({ keeps }, operand, from, axis) {
    // A carried node and its next value have one shape, and the proof asks all inputs for the same rounds.
    if (operand > 0) return from.rounds;
    return from.axis === axis - Number(keeps === 'all') ? from.rounds : undefined;
  },
  tangent: (node, tangents) => transformed(node, tangents, zerosLike),
  batch(node, stacks, count) {
    const result = transformed(node, stacks, (next, carried) => broadcast(next, carried.shape));
    if (!result) return broadcast(node, [count, ...node.shape]);
    return node.keeps === 'all' ? moveAxis(result, 0, 1) : result;
  },
};

export function scanOutput(region: Region, keeps: Keeping, value: Node, backEdges: BackEdges): Node {
  const inside = new Set([value]);
  const pairs: Node[] = [];
  for (const node of inside) {
    if (!node.regions.includes(region)) continue;
    if (node.op === 'carried' && node.region === region) {
      pairs.push(node, backEdges.get(node) ?? refuse('a loop whose state has no next value'));
      inside.add(pairs[pairs.length - 1]);
    }
    for (const source of node.inputs) inside.add(source);
  }
  return makeNode(SCAN_OUTPUT, { region, keeps }, [value, ...pairs]);
}
