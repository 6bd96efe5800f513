/**
 * Inputs: a base, indices and updates. Each update is combined with the base's entry of `axis` that its index picks, in
 * row-major order. The indices broadcast to the updates, whose other extents are the base's.
 */

import { axisIn, locator, withLength } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import type { Combination, Indexing } from '../../vocabulary/types.js';
import { assumeEqual } from '../assumptions.js';
import { makeNode, type Node, type NodeOf, sharedType } from '../node.js';
import { lifted, notLinear, type Rules, rowsWhere, type Some } from '../rules.js';
import { isSymbolic, reader, stridesOf } from '../tensors.js';
import { broadcast, filled, zerosLike } from './broadcast.js';
import { cast } from './cast.js';
import { scalar } from './constant.js';
import { compute, select } from './elementwise.js';
import { checkIndices, gather } from './gather.js';
import { placesAlong } from './iota.js';
import { combined, isExtreme } from './reduce.js';

declare module '../node.js' {
  interface Operations {
    scatter: { readonly combination: Combination; readonly axis: number; readonly indexing: Indexing };
  }
}

type Scatter = NodeOf<'scatter'>;

/** For each update, the element of `x` at its place, or `dropped` if it has none. */
function atPlaces({ axis, indexing, inputs: [, indices, updates] }: Scatter, x: Node, dropped: number): Node {
  const found = broadcast(gather(x, indices, axis, indexing), updates.shape);
  if (indexing !== 'lenient') return found;
  const [wide, extent] = [cast(indices, 'int64'), scalar('int64', x.shape[axis])];
  return select(compute('and', compute('lessOrEqual', 0, wide), compute('less', wide, extent)), found, dropped);
}

/** The same scatter, of other values. */
function scatterAs(combination: Combination, node: Scatter, base: Node, updates: Node): Node {
  return scatter(combination, base, node.inputs[1], updates, node.axis, node.indexing);
}

function tangentOf(node: Scatter, tangents: Some): Node {
  const { combination, dtype } = node;
  const values = [node.inputs[0], node.inputs[2]];
  const changes = [tangents[0], tangents[2]].map((tangent, at) => tangent ?? zerosLike(values[at]));
  const over = (how: Combination, term: (at: number) => Node): Node => scatterAs(how, node, term(0), term(1));
  if (combination === 'sum' || combination === 'replace') return over(combination, (at) => changes[at]);
  // Only the extremes count, or in a product with a 0 in it, only that 0.
  const chosen =
    combination === 'product'
      ? values.map((x) => compute('equal', x, 0))
      : [isExtreme(values[0], node), isExtreme(values[1], atPlaces(node, node, 0))];
  const count = over('sum', (at) => cast(chosen[at], dtype));
  const change = over('sum', (at) => select(chosen[at], changes[at], 0));
  if (combination !== 'product') return compute('scale', change, compute('reciprocal', count));
  const others = values.map((x, at) => select(chosen[at], 1, x));
  const relative = over('sum', (at) => compute('scale', changes[at], compute('reciprocal', others[at])));
  const share = select(compute('equal', count, 0), relative, select(compute('equal', count, 1), change, 0));
  return compute(
    'scale',
    share,
    over('product', (at) => others[at]),
  );
}

function adjointOf(node: Scatter, adjoint: Node, operand: number): Node {
  const updates = node.inputs[2];
  if (node.combination === 'sum') return operand === 0 ? adjoint : atPlaces(node, adjoint, 0);
  if (node.combination !== 'replace') return notLinear(node);
  if (operand === 0) return scatterAs('replace', node, adjoint, zerosLike(updates));
  // Of several updates to one place, only the last is left.
  const tripCount = broadcast(placesAlong(updates.shape, node.axis), updates.shape);
  const last = scatterAs('replace', node, filled('int64', node.shape, -1), tripCount);
  return select(compute('equal', atPlaces(node, last, -1), tripCount), atPlaces(node, adjoint, 0), 0);
}

const SCATTER: Rules<'scatter'> = {
  op: 'scatter',
  type({ axis }, [base, indices, updates]) {
    checkIndices(base, indices);
    for (const [at, extent] of withLength(updates.shape, base.shape.length, 'axes of updates').entries()) {
      if (at !== axis) assumeEqual(extent, base.shape[at]);
      if (indices.shape[at] !== 1) assumeEqual(indices.shape[at], extent);
    }
    return { dtype: sharedType([base, updates]), shape: base.shape };
  },
  value({ combination, axis, indexing, dtype }, [base, indices, updates], { shape }) {
    if (isSymbolic(indices.elements)) return undefined;
    const [result, strides]: [(Size | undefined)[], number[]] = [[...base.elements], stridesOf(shape)];
    const [lineAt, indexAt] = [locator(updates.shape, strides.with(axis, 0)), reader(indices, updates.shape)];
    for (const [at, update] of updates.elements.entries()) {
      const index = indexAt(at) as number;
      const place = index < 0 && indexing === 'fromEnd' ? index + shape[axis] : index;
      const target = lineAt(at) + place * strides[axis];
      if (place >= 0 && place < shape[axis]) {
        result[target] = combination === 'replace' ? update : combined(combination, result[target], update, dtype);
      } else if (indexing !== 'lenient') return undefined;
    }
    return (at) => result[at];
  },
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  tangent: tangentOf,
  transpose: adjointOf,
  batch(node, stacks, count) {
    const [base, indices, updates] = lifted(node, stacks);
    const whole = (x: Node): Node => broadcast(x, x.shape.with(0, count));
    return scatter(node.combination, whole(base), indices, whole(updates), node.axis + 1, node.indexing);
  },
};

export function scatter(
  combination: Combination,
  base: Node,
  indices: Node,
  updates: Node,
  axis: number,
  indexing: Indexing,
): Node {
  return makeNode(SCATTER, { combination, axis: axisIn(base.shape.length, axis), indexing }, [base, indices, updates]);
}
