/** Pooling and padding rules, on `[batch, space…, channels]`. */

import { assumeAtLeast } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { spaceOf, spansOf } from '../graph/ops/convolve.js';
import { compute } from '../graph/ops/elementwise.js';
import { pad } from '../graph/ops/pad.js';
import { identityOf, reduce } from '../graph/ops/reduce.js';
import { dropAxes } from '../graph/ops/reshape.js';
import { patchesOf } from '../graph/ops/windows.js';
import { refuse } from '../refusal.js';
import { countOf, range, type Shape } from '../vocabulary/shapes.js';
import { add, ceilDivide, floorDivide, max, multiply, type Size, subtract } from '../vocabulary/size.js';
import { isFloat, type Padding, type Window } from '../vocabulary/types.js';
import { divideBySize } from './arithmetic.js';

/** Shares out each total; the odd one goes to the end unless `oddFirst`. */
export function halves(totals: Shape, oddFirst = false): Pick<Window, 'before' | 'after'> {
  const small = totals.map((total) => floorDivide(total, 2));
  const large = totals.map((total, axis) => subtract(total, small[axis]));
  return oddFirst ? { before: large, after: small } : { before: small, after: large };
}

/** The padding that gives `ceil(extent / stride)` positions. */
export function samePadding(space: Shape, spans: readonly number[], strides: readonly number[]): Size[] {
  return space.map((extent, axis) => {
    const lastStart = multiply(subtract(ceilDivide(extent, strides[axis]), 1), strides[axis]);
    return max(subtract(add(lastStart, spans[axis]), extent), 0);
  });
}

function padSpace(x: Node, { before, after }: Pick<Window, 'before' | 'after'>, fill: Padding): Node {
  return pad(x, [0, ...before, 0], [0, ...after, 0], fill);
}

/** Padding never wins a `max`, and adds 0 to a `sum`. */
export function pool(reduction: 'max' | 'sum', x: Node, kernel: readonly number[], window: Window): Node {
  spansOf(x, { kernel, ...window });
  for (const width of [...window.before, ...window.after]) assumeAtLeast(width, 0);
  const patches = patchesOf(padSpace(x, window, identityOf(reduction, x.dtype)), kernel, window);
  const taps = range(x.shape.length, patches.shape.length);
  return dropAxes(reduce(reduction, patches, taps, 'first'), taps);
}

/** Each window is divided by its number of entries that lie in `x`, or in the part of the padding that is `counted`. */
export function averagePool(x: Node, kernel: readonly number[], window: Window, counted?: Window): Node {
  if (!isFloat(x.dtype)) refuse(`an operand of type ${x.dtype}`);
  const sums = pool('sum', x, kernel, window);
  const hasPadding = [...window.before, ...window.after].some((width) => width !== 0);
  if (!hasPadding || counted === window) return divideBySize(sums, countOf(kernel));
  const ones = filled(x.dtype, [1, ...spaceOf(x), 1], 1);
  if (!counted) return compute('divide', sums, pool('sum', ones, kernel, window));
  const rest = {
    ...window,
    before: kernel.map(() => 0),
    after: window.after.map((w, at) => subtract(w, counted.after[at])),
  };
  return compute('divide', sums, pool('sum', padSpace(ones, counted, 1), kernel, rest));
}
