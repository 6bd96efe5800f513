/** Operators that make a tensor from numbers, or convert one. */

import type { Node, Type } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { literal, scalar } from '../../../graph/ops/constant.js';
import { compute, map } from '../../../graph/ops/elementwise.js';
import { iota } from '../../../graph/ops/iota.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { cosineWindow } from '../../../layers/fourier.js';
import { besideDiagonal } from '../../../layers/places.js';
import { triangleIndices } from '../../../layers/selection.js';
import { refuse } from '../../../refusal.js';
import { type Formula, less, minus, over, plus, times, where, X, Y, Z } from '../../../vocabulary/formula.js';
import { axisIn, fixed, product } from '../../../vocabulary/shapes.js';
import { add, ceilDivide, floorDivide, isFixed, max, subtract } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import { Int, isNode, type Operand, Scalar } from '../common/operands.js';
import { type Args, knownValue, type Table } from './arguments.js';
import { weighted } from './arithmetic.js';
import { nodeAs, realType, resultType } from './types.js';

/** The type and shape of a new tensor: those that are asked for, or else those of the tensor that it is modelled on. */
export function formOf(args: Args, fallback = realType()): Type {
  const model = isNode(args.first) ? args.first : undefined;
  return {
    dtype: args.dtype(model?.dtype ?? fallback),
    shape: args.has('size') || !model ? args.sizes('size') : model.shape,
  };
}

function full({ dtype, shape }: Type, value: Operand): Node {
  return broadcast(nodeAs(value, dtype), shape);
}

function arange(args: Args): Node {
  const bounds = [args.get('start') ?? new Int(0), args.need('end'), args.get('step') ?? new Int(1)];
  const dtype = args.dtype(resultType(bounds));
  const given = [args.size('start', 0), args.size('end'), args.number('step', 1)];
  // Bounds lose their fractions before they make integers, and for int64 before they are counted too.
  const whole = isFloat(dtype) ? given : given.map((bound) => (isFixed(bound) ? Math.trunc(bound) : bound));
  const [start, end, step] = dtype === 'int64' ? whole : given;
  const isWhole = [start, end, step].every((bound) => !isFixed(bound) || Number.isInteger(bound));
  const [span, stride] = [fixed(step) < 0 ? subtract(start, end) : subtract(end, start), Math.abs(fixed(step))];
  if (stride === 0) refuse('a step of 0');
  const count = isWhole ? ceilDivide(span, stride) : Math.ceil(fixed(span) / stride);
  const wide = isWhole ? 'int64' : 'float64';
  const places = weighted(cast(iota(count), wide), fixed(whole[2]));
  return cast(start === 0 ? places : compute('add', places, scalar(wide, whole[0])), dtype);
}

/** In float64, and exact at both ends. For integers, the ends lose their fractions first. */
function evenlySpaced(args: Args): Node {
  const count = args.size('steps');
  const ends = ['start', 'end'].map((key) =>
    cast(nodeAs(args.need(key), isFloat(args.dtype()) ? 'float64' : 'int64'), 'float64'),
  );
  const last: Formula = { size: max(subtract(count, 1), 1) };
  const step = over(minus(Z, Y), last);
  const formula =
    count === 1 ? Y : where(less(plus(X, X), last), plus(Y, times(X, step)), minus(Z, times(minus(last, X), step)));
  return broadcast(map(formula, [cast(iota(count), 'float64'), ...ends]), [count]);
}

function frequencies(args: Args): Node {
  const count = args.size('n');
  const isHalf = args.name === 'fft_rfftfreq';
  const places = cast(iota(isHalf ? add(floorDivide(count, 2), 1) : count), 'float64');
  const signed = isHalf ? X : where(less(plus(X, X), { size: count }), X, minus(X, { size: count }));
  const spacing = nodeAs(args.get('d') ?? 1, 'float64');
  return cast(map(over(signed, times(Y, { size: count })), [places, spacing]), args.dtype());
}

function taper(args: Args, weights: readonly number[]): Node {
  const count = args.size('window_length');
  const values = count === 1 ? literal('float64', [1], [1]) : cosineWindow(count, args.flag('periodic', true), weights);
  return cast(values, args.dtype());
}

/** The Python number that a tensor of one element holds. */
export function numberIn(x: Node): Operand {
  const node = reshape(x, []);
  const known = knownValue(node);
  if (known === undefined)
    return new Scalar(cast(node, node.dtype === 'bool' ? 'bool' : isFloat(node.dtype) ? 'float64' : 'int64'));
  if (isFloat(node.dtype)) return isFixed(known) ? known : new Scalar(cast(node, 'float64'));
  return node.dtype === 'bool' ? known !== 0 : new Int(known);
}

export const CREATION: Table = {
  'zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided empty_permuted': (args) =>
    full(formOf(args), 0),
  'ones ones_like new_ones': (args) => full(formOf(args), 1),
  'full full_like new_full fill'(args) {
    const value = args.need('fill_value value');
    return full(formOf(args, resultType([value])), value);
  },
  scalar_tensor: (args) => nodeAs(args.first, args.dtype()),
  arange,
  linspace: (args) => cast(evenlySpaced(args), args.dtype()),
  logspace: (args) => cast(compute('power', args.number('base', 10), evenlySpaced(args)), args.dtype()),
  eye: (args) => cast(besideDiagonal([args.size('n'), args.size('m n')]), args.dtype()),
  'triu_indices tril_indices': (args) =>
    cast(
      triangleIndices(args.size('row'), args.size('col'), args.number('offset', 0), args.name === 'triu_indices'),
      args.dtype('int64'),
    ),
  'fft_fftfreq fft_rfftfreq': frequencies,
  hann_window: (args) => taper(args, [0.5, -0.5]),
  hamming_window: (args) => taper(args, [args.number('alpha', 0.54), -args.number('beta', 0.46)]),
  blackman_window: (args) => taper(args, [0.42, -0.5, 0.08]),
  'to _to_copy type_as convert_element_type': (args) =>
    cast(args.x, args.dtype((args.optional('other') ?? args.x).dtype)),
  'clone cpu lift_fresh_copy to_dense': ({ x }) => x,
  copy(args) {
    const source = nodeAs(args.at(1), args.x.dtype);
    return broadcast(reshape(source, source.shape.slice(Math.max(source.shape.length - args.rank, 0))), args.x.shape);
  },
  'item _local_scalar_dense': ({ x }) => numberIn(x),
  sym_size: (args) =>
    args.has('dim')
      ? new Int(args.x.shape[axisIn(args.rank, args.number('dim'))])
      : args.x.shape.map((own) => new Int(own)),
  sym_numel: ({ x }) => new Int(product(x.shape)),
};
