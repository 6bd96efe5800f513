import { add, multiply, type Size, sameSize, subtract } from '../../vocabulary/size.js';
import { assumeAtLeast } from '../assumptions.js';
import { makeNode, type Node, type NodeOf, type Operations } from '../node.js';
import { linear, type Rules, rowsWhere } from '../rules.js';
import { reader, stridesOf } from '../tensors.js';
import { zerosLike } from './broadcast.js';
import { scalar } from './constant.js';
import { compute } from './elementwise.js';
import { placesAlong } from './iota.js';
import { padAxis } from './pad.js';
import { scatter } from './scatter.js';

declare module '../node.js' {
  interface Operations {
    slice: { readonly axis: number; readonly start: Size; readonly count: Size; readonly step: number };
  }
}

function lastOf({ start, count, step }: Operations['slice']): Size {
  return add(start, multiply(subtract(count, 1), step));
}

/** The adjoint in its places, among zeros. */
function spreadOut(node: NodeOf<'slice'>, adjoint: Node): Node {
  const { axis, start, count, step } = node;
  const [x] = node.inputs;
  if (Math.abs(step) > 1) {
    const places = compute('add', compute('multiply', placesAlong(adjoint.shape, axis), step), scalar('int64', start));
    return scatter('sum', zerosLike(x), places, adjoint, axis, 'lenient');
  }
  const before = step > 0 ? start : lastOf(node);
  return padAxis(
    step > 0 ? adjoint : reverse(adjoint, axis),
    axis,
    before,
    subtract(x.shape[axis], add(before, count)),
    0,
  );
}

const SLICE: Rules<'slice'> = {
  op: 'slice',
  type(own, [x]) {
    const { axis, start, count, step } = own;
    const [low, high] = step > 0 ? [start, lastOf(own)] : [lastOf(own), start];
    assumeAtLeast(count, 0);
    if (count !== 0) {
      assumeAtLeast(low, 0);
      assumeAtLeast(x.shape[axis], add(high, 1));
    }
    return { dtype: x.dtype, shape: x.shape.with(axis, count) };
  },
  value({ axis, start, step }, [x], { shape, numberOf }) {
    const strides = stridesOf(x.shape);
    return reader(x, shape, strides.with(axis, strides[axis] * step), strides[axis] * numberOf(start));
  },
  sizes: ({ start }) => [start],
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  tangent: linear,
  transpose: spreadOut,
  batch: ({ axis, start, count, step }, [x]) => slice(x as Node, axis + 1, start, count, step),
  permute: ({ axis, start, count, step }, [x], order) => slice(x, order[axis], start, count, step),
};

/** `count` entries from `start`, all of which must exist. */
export function slice(x: Node, axis: number, start: Size, count: Size, step = 1): Node {
  if (start === 0 && step === 1 && sameSize(count, x.shape[axis])) return x;
  return makeNode(SLICE, { axis, start, count, step }, [x]);
}

export function reverse(x: Node, axis: number): Node {
  const extent = x.shape[axis];
  const isReversed = x.op === 'slice' && x.axis === axis && x.step === -1 && sameSize(x.inputs[0].shape[axis], extent);
  return isReversed ? x.inputs[0] : slice(x, axis, subtract(extent, 1), extent, -1);
}
