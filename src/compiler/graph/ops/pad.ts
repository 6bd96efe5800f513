import { refuse } from '../../refusal.js';
import { inverse, permuted, repeated, type Shape, withLength } from '../../vocabulary/shapes.js';
import { add, isFixed, type Size, sameSize, subtract } from '../../vocabulary/size.js';
import type { Padding } from '../../vocabulary/types.js';
import { assumeAtLeast } from '../assumptions.js';
import { makeNode, type Node, type NodeOf } from '../node.js';
import { type Rules, rowsWhere } from '../rules.js';
import { elementOf, subscriptsOf } from '../tensors.js';
import { filled } from './broadcast.js';
import { placesAlong } from './iota.js';
import { scatter } from './scatter.js';
import { slice } from './slice.js';

declare module '../node.js' {
  interface Operations {
    pad: { readonly before: Shape; readonly after: Shape; readonly fill: Padding };
  }
}

/** The entry of an axis that stands at `place`, which may lie beyond either end. */
function sourceOf(fill: Padding, place: number, extent: number): number {
  if (typeof fill === 'number') return place;
  if (fill === 'edge' || extent === 1) return Math.min(Math.max(place, 0), extent - 1);
  const period = { wrap: extent, reflect: 2 * extent - 2, symmetric: 2 * extent }[fill];
  const phase = ((place % period) + period) % period;
  return phase < extent ? phase : period - phase - Number(fill === 'symmetric');
}

function withoutPadding({ before, after, fill, inputs: [x] }: NodeOf<'pad'>, adjoint: Node): Node {
  return x.shape.reduce<Node>((y, extent, axis) => {
    if (typeof fill === 'number' || sameSize(extent, y.shape[axis])) return slice(y, axis, before[axis], extent);
    const shape = y.shape.with(axis, extent);
    const sources = padAxis(placesAlong(shape, axis), axis, before[axis], after[axis], fill);
    return scatter('sum', filled(y.dtype, shape, 0), sources, y, axis, 'lenient');
  }, adjoint);
}

const PAD: Rules<'pad'> = {
  op: 'pad',
  type({ before, after }, [x]) {
    for (const width of [...before, ...after]) assumeAtLeast(width, 0);
    return { dtype: x.dtype, shape: x.shape.map((extent, axis) => add(before[axis], extent, after[axis])) };
  },
  value({ before, fill }, [x], { shape, numberOf }) {
    const source = (place: number, axis: number): number =>
      sourceOf(fill, place - numberOf(before[axis]), x.shape[axis]);
    return (at) => elementOf(x, subscriptsOf(shape, at).map(source)) ?? (typeof fill === 'number' ? fill : undefined);
  },
  sizes: ({ before, after }) => [...before, ...after],
  rows: rowsWhere((_, from, axis) => from === axis),
  tangent: ({ before, after, fill }, [x]) => pad(x as Node, before, after, typeof fill === 'number' ? 0 : fill),
  transpose: withoutPadding,
  batch: ({ before, after, fill }, [x]) => pad(x as Node, [0, ...before], [0, ...after], fill),
  permute: ({ before, after, fill }, [x], order) =>
    pad(x, permuted(before, inverse(order)), permuted(after, inverse(order)), fill),
};

/** A width that is a negative number crops. */
export function pad(x: Node, widthsBefore: Shape, widthsAfter: Shape, fill: Padding): Node {
  const sides = [widthsBefore, widthsAfter].map((widths) => withLength(widths, x.shape.length, 'pad widths'));
  const [before, after] = sides.map((widths) => widths.map((width) => (isFixed(width) ? Math.max(width, 0) : width)));
  const padded = [...before, ...after].every((width) => width === 0) ? x : makeNode(PAD, { before, after, fill }, [x]);
  return x.shape.reduce<Node>((y, extent, axis) => {
    const count = add(sides[0][axis], extent, sides[1][axis]);
    if (fill === 'wrap' && ![extent, count].some((own) => sameSize(own, y.shape[axis]))) {
      refuse('wrapping and cropping one axis');
    }
    return slice(y, axis, subtract(before[axis], sides[0][axis]), count);
  }, padded);
}

export function padAxis(x: Node, axis: number, before: Size, after: Size, fill: Padding): Node {
  const zeros = repeated<Size>(0, x.shape.length);
  return pad(x, zeros.with(axis, before), zeros.with(axis, after), fill);
}
