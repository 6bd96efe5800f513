/** Products, convolutions and Fourier transforms. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { convolve } from '../../graph/ops/convolve.js';
import { pad } from '../../graph/ops/pad.js';
import { dropAxes, insertAxes } from '../../graph/ops/reshape.js';
import { reverse, slice } from '../../graph/ops/slice.js';
import { transpose } from '../../graph/ops/transpose.js';
import { complexProduct, eachPart } from '../../layers/complex.js';
import { einsum } from '../../layers/einsum.js';
import { fourierOnAxes } from '../../layers/fourier.js';
import { refuse } from '../../refusal.js';
import { fixed, inverse, range, type Shape, withLength } from '../../vocabulary/shapes.js';
import { ceilDivide, isFixed, max, min, subtract } from '../../vocabulary/size.js';
import { pairOf, wholeItem } from './arithmetic.js';
import type { HloCall, HloLowerings, Lowering } from './call.js';
import { holderOf, wrapped } from './values.js';

/** The operands are first converted to the type of the result, in which the terms are added up. */
function bilinear(times: (call: HloCall, x: Node, y: Node) => Node): Lowering {
  return (call) => {
    const { resultElement, items } = call;
    const dtype = resultElement === 'bool' ? 'int64' : holderOf(resultElement);
    const [a, b] = withLength(items.slice(0, 2), 2, 'factors').map((item) =>
      eachPart(pairOf(item), (part) => cast(part, dtype)),
    );
    const result = complexProduct(a, b, (x, y) => times(call, x, y));
    return resultElement.startsWith('complex') ? wholeItem(result) : wrapped(result.re, resultElement);
  };
}

function contracted(call: HloCall, x: Node, y: Node): Node {
  const [batches, depths] = ['batching', 'contracting'].map((kind) =>
    ['lhs', 'rhs'].map((side) => call.ints(`${side}_${kind}_dimensions`)),
  );
  const [paired, partners] = [0, 1].map((side) => [...batches[side], ...depths[side]]);
  const left = [...x.shape.keys()];
  const right = [...y.shape.keys()].map((axis) => paired[partners.indexOf(axis)] ?? left.length + axis);
  const result = [...batches[0], ...[...left, ...right].filter((label) => !paired.includes(label))];
  const [first, second, third] = [left, right, result].map((labels) =>
    String.fromCharCode(...labels.map((own) => 97 + own)),
  );
  return einsum(`${first},${second}->${third}`, [x, y]);
}

function convolved(call: HloCall, x: Node, kernel: Node, padding: Shape): Node {
  if (call.int('batch_group_count') !== 1) refuse('groups of the batch');
  const orderOf = (side: string): number[] => [
    call.int(`${side}_batch_dimension`),
    ...call.ints(`${side}_spatial_dimensions`),
    call.int(`${side}_feature_dimension`),
  ];
  const features = ['input', 'output'].map((side) => call.int(`kernel_${side}_feature_dimension`));
  const [field, weights] = [
    transpose(x, orderOf('input')),
    transpose(kernel, [...call.ints('kernel_spatial_dimensions'), ...features]),
  ];
  const axes = range(0, field.shape.length - 2);
  const [strides, spreads, dilations, reversals] = [
    'window_strides',
    'lhs_dilation',
    'rhs_dilation',
    'window_reversal',
  ].map((name) => withLength(call.ints(name), axes.length, 'axes of a window'));
  const [before, after] = [0, 1].map((side) =>
    withLength(padding, 2 * axes.length, 'pad widths').filter((_, at) => at % 2 === side),
  );
  const isTransposed = spreads.some((spread) => spread !== 1);
  const taps = axes.reduce((w, axis) => (Boolean(reversals[axis]) === isTransposed ? w : reverse(w, axis)), weights);
  const groups = call.int('feature_group_count');
  let result: Node;
  if (axes.length === 0) {
    const window = { strides: [1], dilations: [1], before: [0], after: [0] };
    result = dropAxes(convolve(insertAxes(field, [1]), insertAxes(taps, [0]), window, groups), [1]);
  } else if (isTransposed) {
    // Spreading the input out is a transposed convolution with the kernel reversed.
    const [first, last] = [before, after].map((widths) =>
      widths.map((width, axis) => subtract((fixed(taps.shape[axis]) - 1) * dilations[axis], width)),
    );
    const dense = convolve(field, taps, { strides: spreads, dilations, before: first, after: last }, groups, true);
    result = axes.reduce(
      (y, axis) => slice(y, axis + 1, 0, ceilDivide(y.shape[axis + 1], strides[axis]), strides[axis]),
      dense,
    );
  } else {
    const [crops, widths] = [min, max].map((side) =>
      [before, after].map((own) => own.map((width) => (isFixed(width) ? side(width, 0) : side === min ? 0 : width))),
    );
    const cropped = pad(field, [0, ...crops[0], 0], [0, ...crops[1], 0], 0);
    result = convolve(cropped, taps, { strides, dilations, before: widths[0], after: widths[1] }, groups);
  }
  return transpose(result, inverse(withLength(orderOf('output'), result.shape.length, 'axes')));
}

const TRANSFORMS = [
  { isInverse: false, exponent: 0 },
  { isInverse: true, exponent: 1 },
  { isInverse: false, exponent: 0, half: 'result' },
  { isInverse: true, exponent: 1, half: 'operand' },
] as const;

const transformed: Lowering = (call) => {
  const [lengths, rank] = [call.ints('fft_length'), call.x.shape.length];
  if (lengths.length < 1 || lengths.length > rank) refuse(`a transform of ${lengths.length} axes`);
  const kind = TRANSFORMS[call.int('fft_type')] ?? refuse('an unknown kind of transform');
  return wholeItem(
    fourierOnAxes(pairOf(call.items[0]), { ...kind, lengths, axes: range(rank - lengths.length, rank) }),
  );
};

export const PRODUCTS: HloLowerings = {
  convolution: bilinear((call, x, y) => convolved(call, x, y, call.ints('padding'))),
  dot_general: bilinear(contracted),
  dynamic_conv: bilinear((call, x, y) => convolved(call, x, y, call.shape(2))),
  fft: transformed,
};
