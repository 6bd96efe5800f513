/** On `[batch, space…, channels]`, with weights `[taps…, input channels / groups, output channels]`. */
import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import { countOf, fixed, product, range, type Shape, withLength } from '../../vocabulary/shapes.js';
import { add, max, multiply, type Size, subtract } from '../../vocabulary/size.js';
import { isFloat, spanOf, type Window } from '../../vocabulary/types.js';
import { assumeAtLeast, assumeEqual } from '../assumptions.js';
import { makeNode, type Node, type NodeOf, remake, sharedType } from '../node.js';
import { type Rules, rowsWhere } from '../rules.js';
import { elementOf, numbersOf, subscriptsOf } from '../tensors.js';
import { bilinear, matmul } from './matmul.js';
import { padAxis } from './pad.js';
import { reshape } from './reshape.js';
import { slice } from './slice.js';
import { moveAxis, transpose } from './transpose.js';
import { patchesOf, positionCount } from './windows.js';

declare module '../node.js' {
  interface Operations {
    convolve: { readonly window: Window; readonly groups: number; readonly transposed: boolean };
  }
}

/** A window without its padding. */
export interface Sweep {
  readonly kernel: readonly number[];
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
}

export function spaceOf(x: Node): Shape {
  return x.shape.length >= 3 ? x.shape.slice(1, -1) : refuse(`an operand of rank ${x.shape.length}`);
}

export function kernelOf(weights: Node): number[] {
  return weights.shape.slice(0, -2).map(fixed);
}

/** How far the window reaches along each axis. */
export function spansOf(x: Node, { kernel, strides, dilations }: Sweep): number[] {
  const rank = spaceOf(x).length;
  const all = [kernel, strides, dilations].flatMap((list) => withLength(list, rank, 'window extents'));
  if (all.some((item) => !(item >= 1 && item <= LIMITS.listLength))) refuse(`a window of ${all.join(', ')}`);
  return kernel.map((taps, axis) => spanOf(taps, dilations[axis]));
}

/** The extents of a transposed convolution from which nothing is cut. */
export function fullExtents(x: Node, sweep: Sweep): Size[] {
  return spansOf(x, sweep).map((span, axis) =>
    add(multiply(subtract(x.shape[axis + 1], 1), sweep.strides[axis]), span),
  );
}

function spaceAfter(x: Node, kernel: readonly number[], window: Window, transposed: boolean): Shape {
  const { strides, dilations } = window;
  const [before, after] = [window.before, window.after].map((side) => withLength(side, spaceOf(x).length, 'pads'));
  if (transposed && countOf(strides) > LIMITS.copies) refuse(`strides of ${strides.join(', ')}`);
  return fullExtents(x, { kernel, ...window }).map((full, axis) => {
    const widths = [before[axis], after[axis]];
    const extent = transposed ? subtract(full, add(...widths)) : add(x.shape[axis + 1], ...widths);
    for (const least of transposed ? [subtract(extent, 1)] : widths) assumeAtLeast(least, 0);
    return transposed ? extent : positionCount(extent, kernel[axis], strides[axis], dilations[axis]);
  });
}

/** The weights of the convolution that goes the other way. */
function reversedWeights(weights: Node, groups: number): Node {
  if (groups === 1) return moveAxis(weights, -1, -2);
  const [taps, [inputsEach, outputs]] = [kernelOf(weights), weights.shape.slice(-2).map(fixed)];
  const parted = reshape(weights, [countOf(taps), inputsEach, groups, outputs / groups]);
  return reshape(transpose(parted, [0, 3, 2, 1]), [...taps, outputs / groups, groups * inputsEach]);
}

/** Pads with zeros, and crops where a width turns out to be negative. */
function padSpace(x: Node, { before, after }: Window): Node {
  return before.reduce<Node>((y, first, at) => {
    const [front, back] = [first, after[at]].map((width) => max(width, 0));
    const count = add(first, y.shape[at + 1], after[at]);
    return slice(padAxis(y, at + 1, front, back, 0), at + 1, subtract(front, first), count);
  }, x);
}

/** The adjoint of a forward convolution's weights, from its input and the adjoint of its result. */
function correlate(x: Node, adjoint: Node, kernel: readonly number[], window: Window, groups: number): Node {
  const [places, taps] = [product(adjoint.shape.slice(0, -1)), countOf(kernel)];
  const patches = moveAxis(patchesOf(padSpace(x, window), kernel, window), kernel.length + 1, -1);
  const grouped = (y: Node, parts: Shape): Node =>
    reshape(y, [places, ...parts, groups, fixed(y.shape[y.shape.length - 1]) / groups]);
  const left = transpose(grouped(patches, [taps]), [2, 1, 3, 0]);
  const sums = matmul(reshape(left, [groups, -1, places]), transpose(grouped(adjoint, []), [1, 0, 2]));
  return reshape(transpose(sums, [1, 0, 2]), [...kernel, left.shape[2], ...adjoint.shape.slice(-1)]);
}

function adjointOf(
  { window, groups, transposed, inputs: [x, weights] }: NodeOf<'convolve'>,
  adjoint: Node,
  operand: number,
): Node {
  const kernel = kernelOf(weights);
  if (operand === 1 && !transposed) return correlate(x, adjoint, kernel, window, groups);
  if (operand === 1) return reversedWeights(correlate(adjoint, x, kernel, window, groups), groups);
  const [reversed, none] = [reversedWeights(weights, groups), kernel.map(() => 0)];
  if (transposed)
    return convolve(padSpace(adjoint, window), reversed, { ...window, before: none, after: none }, groups);
  const after = fullExtents(adjoint, { kernel, ...window }).map((full, at) =>
    subtract(full, add(window.before[at], x.shape[at + 1])),
  );
  return convolve(adjoint, reversed, { ...window, after }, groups, true);
}

const CONVOLVE: Rules<'convolve'> = {
  op: 'convolve',
  type({ window, groups, transposed }, [x, weights]) {
    const dtype = sharedType([x, weights]);
    if (!isFloat(dtype)) refuse(`operands of type ${dtype}`);
    const space = spaceAfter(x, kernelOf(weights), window, transposed);
    const [inputsEach, outputs] = weights.shape.slice(-2).map(fixed);
    const isGrouping = Number.isInteger(groups) && groups >= 1 && outputs >= groups && outputs % groups === 0;
    if (!isGrouping) refuse(`${outputs} channels in ${groups} groups`);
    assumeEqual(x.shape[space.length + 1], inputsEach * groups);
    return { dtype, shape: [x.shape[0], ...space, outputs] };
  },
  value({ window: { strides, dilations, before }, groups, transposed }, [x, weights], { shape, numberOf }) {
    if (!numbersOf([x, weights])) return undefined;
    const [inputsEach, outputs] = weights.shape.slice(-2);
    const terms = range(0, weights.elements.length / outputs).map((term) =>
      subscriptsOf(weights.shape.slice(0, -1), term),
    );
    return (at) => {
      const [row, ...place] = subscriptsOf(shape, at);
      const firstInput = Math.floor(((at % outputs) * groups) / outputs) * inputsEach;
      return terms.reduce((sum, tap, term) => {
        const source = strides.map((stride, axis) => {
          const shift = tap[axis] * dilations[axis] - numberOf(before[axis]);
          return transposed ? (place[axis] - shift) / stride : place[axis] * stride + shift;
        });
        const value = source.every(Number.isInteger)
          ? elementOf(x, [row, ...source, firstInput + tap[source.length]])
          : 0;
        return sum + Number(value ?? 0) * Number(weights.elements[term * outputs + (at % outputs)]);
      }, 0);
    };
  },
  sizes: ({ window }) => [...window.before, ...window.after],
  work: ([, weights]) => 16 * countOf(weights.shape.slice(0, -1)),
  rows: rowsWhere((_, from, axis, operand) => operand === 0 && from === 0 && axis === 0),
  tangent: bilinear,
  transpose: adjointOf,
  batch(node, [x, weights], count) {
    if (weights || !x) return undefined;
    const joined = reshape(x, [multiply(count, x.shape[1]), ...x.shape.slice(2)]);
    return reshape(remake(node, [joined, node.inputs[1]]), [count, ...node.shape]);
  },
};

/** In a transposed convolution, input `i` and tap `t` add to output `i * stride + t * dilation - before`. */
export function convolve(x: Node, weights: Node, window: Window, groups: number, transposed = false): Node {
  const { strides, dilations, before, after } = window;
  return makeNode(CONVOLVE, { window: { strides, dilations, before, after }, groups, transposed }, [x, weights]);
}
