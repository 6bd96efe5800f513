/** Operations that have a region for combining or comparing two elements. */

import { gradientsOf } from '../../derive/gradient.js';
import { Loop } from '../../graph/loop.js';
import type { Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { gather } from '../../graph/ops/gather.js';
import { input } from '../../graph/ops/input.js';
import { identityOf, reduce } from '../../graph/ops/reduce.js';
import { dropAxes, reshape } from '../../graph/ops/reshape.js';
import { sortOrder } from '../../graph/ops/sort.js';
import { transpose } from '../../graph/ops/transpose.js';
import { windows } from '../../graph/ops/windows.js';
import { topK } from '../../layers/indexing.js';
import { placeOfExtreme } from '../../layers/places.js';
import { cumulative } from '../../layers/running.js';
import { refuse } from '../../refusal.js';
import { axesIn, axisIn, fixed, permuted, product, range, type Shape, withLength } from '../../vocabulary/shapes.js';
import { type Size, sameSize, subtract } from '../../vocabulary/size.js';
import type { Combination, Reduction } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import { padded } from './arrays.js';
import { inSignedOrder } from './bits.js';
import { byParts, type HloCall, type HloLowerings, real } from './call.js';
import { compact, type Item, itemFrom, literalIn, partsOf, wrapped } from './values.js';

const COMBINERS = {
  add: 'sum',
  multiply: 'product',
  min: 'min',
  max: 'max',
  and: 'min',
  or: 'max',
  subtract: 'subtract',
} as const;

/** What a region of two operands does, if it is one of the plain things. */
export function combinerOf(call: HloCall): Combination | 'subtract' | undefined {
  const standIn = (): Item =>
    itemFrom(range(0, call.element.startsWith('complex') ? 2 : 1).map(() => input('', call.x.dtype, [])));
  const [a, b] = [standIn(), standIn()];
  const [result] = call.context.run(call.body, [a, b]);
  const [[own], [x], [y]] = [result, a, b].map((item) => partsOf(item ?? refuse('a region with no result')));
  if (own === y) return 'replace';
  const isOfBoth = own.op === 'elementwise' && own.inputs.includes(x) && own.inputs.includes(y);
  return isOfBoth && (own.operator !== 'subtract' || own.inputs[0] === x) ? lookUp(COMBINERS, own.operator) : undefined;
}

function reductionOf(call: HloCall): Reduction | undefined {
  const combiner = call.operation.results.length === 1 ? combinerOf(call) : undefined;
  return combiner === 'replace' || combiner === 'subtract' ? undefined : combiner;
}

/** What the region gives for some numbers. */
function tried(call: HloCall, operands: readonly Node[], values: readonly number[]): (Size | undefined)[] {
  const results = call.context.run(
    call.body,
    operands.map((x, at) => scalar(x.dtype, values[at])),
  );
  return results.map((item) => call.context.evaluator.valueOf(partsOf(item)[0])?.elements[0]);
}

/** The extreme and its first place, if that is what the region finds among values and their places. */
function extremeWithPlace(
  call: HloCall,
  [x, places, ...starts]: readonly Node[],
  axes: readonly number[],
): Node[] | undefined {
  let source = places;
  while (['broadcast', 'reshape', 'cast'].includes(source?.op)) [source] = source.inputs;
  if (starts.length !== 2 || axes.length !== 1 || source.op !== 'iota' || compact(places).shape[axes[0]] === 1)
    return undefined;
  // biome-ignore format: two values and their places
  const pairs = [[0, 0, 1, 1], [1, 0, 0, 1], [1, 0, 1, 1], [1, 1, 1, 0], [0, 1, 1, 0]];
  const found = pairs.map((values) => tried(call, [x, places, x, places], values).join('')).join();
  const extreme = lookUp({ '11,10,10,10,10': 'max', '00,01,10,10,01': 'min' } as const, found);
  if (!extreme || literalIn(starts[0]) !== identityOf(extreme, x.dtype) || literalIn(starts[1]) !== 0) return undefined;
  return [reduce(extreme, x, axes), cast(placeOfExtreme(extreme, x, axes[0], false), places.dtype)].map((own) =>
    dropAxes(own, axes),
  );
}

/** Any region, one element after another. */
function folded(call: HloCall, operands: readonly Node[], starts: readonly Node[], axes: readonly number[]): Node[] {
  const { shape } = operands[0];
  const kept = range(0, shape.length).filter((axis) => !axes.includes(axis));
  const [loop, rest] = [new Loop(product(permuted(shape, axes))), permuted(shape, kept)];
  const entries = operands.map((x) =>
    loop.scanInput(reshape(transpose(x, [...axes, ...kept]), [loop.tripCount, ...rest])),
  );
  const states = starts.map((start) => loop.carry(broadcast(start, rest)));
  const nexts = withLength(call.context.run(call.body, [...states, ...entries]), states.length, 'results');
  for (const [at, state] of states.entries()) loop.next(state, broadcast(nexts[at] as Node, rest));
  return states.map((state) => loop.final(state));
}

function reduced(
  call: HloCall,
  operands: readonly Node[],
  starts: readonly Node[],
  axes: readonly number[],
  ties?: 'first',
): Node[] {
  const reduction = reductionOf(call);
  if (call.element.startsWith('complex') && reduction !== 'sum') refuse('complex operands');
  if (!reduction) return extremeWithPlace(call, [...operands, ...starts], axes) ?? folded(call, operands, starts, axes);
  const total = dropAxes(reduce(reduction, operands[0], axes, ties), axes);
  const operator = ({ sum: 'add', product: 'multiply', min: 'min', max: 'max' } as const)[reduction];
  return [literalIn(starts[0]) === identityOf(reduction, total.dtype) ? total : compute(operator, total, starts[0])];
}

/** For a lowering whose first operands are as many tensors as it has results, and then their starting values. */
function variadic(lower: (call: HloCall, operands: Node[], starts: Node[]) => Node[]) {
  const apply = (call: HloCall): Node[] => {
    const count = call.operation.results.length;
    if (count < 1 || call.all.length < 2 * count) refuse('too few operands');
    return lower(call, call.all.slice(0, count), call.all.slice(count, 2 * count));
  };
  return (call: HloCall) =>
    (call.hasComplex && call.operation.results.length === 1 ? byParts((part) => apply(part)[0]) : real(apply))(call);
}

interface Windows {
  readonly sizes: Shape;
  readonly strides: readonly number[];
  readonly spreads: readonly number[];
  readonly dilations: readonly number[];
  /** Before and after each axis. */
  readonly padding: Shape;
}

function reducedInWindows(call: HloCall, operands: Node[], starts: Node[], own: Windows): Node[] {
  const [{ sizes, strides, spreads, dilations, padding }, [x]] = [own, operands];
  for (const list of [sizes, strides, spreads, dilations]) withLength(list, x.shape.length, 'axes of a window');
  const [before, after] = [0, 1].map((side) =>
    withLength(padding, 2 * sizes.length, 'pad widths').filter((_, at) => at % 2 === side),
  );
  const sliding = [...sizes.keys()].filter((axis) => sizes[axis] !== 1 || strides[axis] !== 1);
  const [reduction, [axis]] = [reductionOf(call), sliding];
  // A running total is a window as long as its axis, with padding on one side.
  const side = [before, after].findIndex(
    (widths) => sliding.length === 1 && sameSize(widths[axis], subtract(x.shape[axis], 1)),
  );
  const isRunning =
    side >= 0 && sameSize(sizes[axis], x.shape[axis]) && padding.filter((width) => width !== 0).length === 1;
  const isPlain = [...strides, ...spreads, ...dilations].every((step) => step === 1);
  if (
    (reduction === 'sum' || reduction === 'product') &&
    isRunning &&
    isPlain &&
    literalIn(starts[0]) === identityOf(reduction, x.dtype)
  ) {
    return [cumulative(reduction, x, axis, false, side === 1)];
  }
  const patches = operands.map((operand, at) =>
    sliding.reduce(
      (y, along) =>
        windows(y, { axis: along, taps: fixed(sizes[along]), stride: strides[along], dilation: dilations[along] }),
      padded(
        operand,
        starts[at],
        before,
        after,
        spreads.map((spread) => spread - 1),
      ),
    ),
  );
  return reduced(call, patches, starts, range(sizes.length, sizes.length + sliding.length), 'first');
}

function windowsOf(call: HloCall): Windows {
  const ones = call.x.shape.map(() => 1);
  const [strides, spreads, dilations] = ['window_strides', 'base_dilations', 'window_dilations'].map((name) =>
    call.ints(name, ones),
  );
  return { sizes: call.ints('window_dimensions'), strides, spreads, dilations, padding: call.ints('padding') };
}

/** The adjoint of pooling, which a model that takes a gradient has. */
function selectedAndScattered(call: HloCall): Node {
  const [x, source, start] = [call.x, call.input(1), call.input(2)];
  const picks = [
    [1, 0],
    [0, 1],
    [1, 1],
  ]
    .map((values) => tried(call, [x, x], values))
    .join('');
  const extreme = lookUp({ 101: 'max', '011': 'min' } as const, picks) ?? refuse('a choice of its own');
  if (call.operation.regions[1]?.operations[0]?.name !== 'add') refuse('a function of its own');
  const { sizes, strides, padding } = windowsOf(call);
  const [before, after] = [0, 1].map((side) => padding.filter((_, at) => at % 2 === side));
  const patches = sizes.reduce<Node>(
    (y, taps, axis) => windows(y, { axis, taps: fixed(taps), stride: strides[axis], dilation: 1 }),
    padded(
      x,
      scalar(x.dtype, identityOf(extreme, x.dtype)),
      before,
      after,
      sizes.map(() => 0),
    ),
  );
  const taps = range(sizes.length, 2 * sizes.length);
  const [adjoint] = gradientsOf([[dropAxes(reduce(extreme, patches, taps, 'first'), taps), source]], [x]);
  return compute('add', adjoint ?? refuse(`operands of type ${x.dtype}`), start);
}

/** JAX compares by its first operands in order, so trying the region shows which those are, and which way they go. */
function sorted(call: HloCall): Node[] {
  const axis = axisIn(call.x.shape.length, call.int('dimension'));
  const twice = call.all.flatMap((x) => [x, x]);
  const comesFirst = (key: number, side: number): boolean =>
    tried(
      call,
      twice,
      twice.map((_, at) => Number(at === 2 * key + side)),
    )[0] === 1;
  const order = [...call.all.keys()].reduceRight<Node | undefined>((sofar, key) => {
    const [isFalling, isRising] = [comesFirst(key, 0), comesFirst(key, 1)];
    if (isFalling === isRising) return sofar;
    const own = call.operation.operands[key].type.element === 'uint64' ? inSignedOrder(call.all[key]) : call.all[key];
    const next = sortOrder(sofar ? gather(own, sofar, axis, 'lenient') : own, axis, isFalling);
    return sofar ? gather(sofar, next, axis, 'lenient') : next;
  }, undefined);
  return call.all.map((x) => gather(x, order ?? refuse('a comparison of its own'), axis, 'lenient'));
}

function largest(call: HloCall, count: Size): Node[] {
  if (call.element === 'uint64') refuse('operands of type uint64');
  const [values, places] = topK(call.x, count, -1, true);
  return [values, wrapped(places, 'int32')];
}

export const REDUCTIONS: HloLowerings = {
  reduce: variadic((call, operands, starts) =>
    reduced(call, operands, starts, axesIn(call.x.shape.length, call.ints('dimensions'))),
  ),
  reduce_window: variadic((call, operands, starts) => reducedInWindows(call, operands, starts, windowsOf(call))),
  select_and_scatter: real(selectedAndScattered),
  sort: real(sorted),
  'chlo.top_k': real((call) => largest(call, Number(call.setting('k')))),
  'stablehlo.dynamic_top_k': real((call) => largest(call, call.size(1))),
  'stablehlo.dynamic_reduce_window': variadic((call, operands, starts) => {
    const [sizes, strides, spreads, dilations, padding] = range(0, 5).map((at) => call.shape(2 * operands.length + at));
    return reducedInWindows(call, operands, starts, {
      sizes,
      strides: strides.map(fixed),
      spreads: spreads.map(fixed),
      dilations: dilations.map(fixed),
      padding,
    });
  }),
};
