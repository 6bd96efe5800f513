/** Conversions between reals and 8-bit codes. What lies between them is computed in reals. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { reduce } from '../../graph/ops/reduce.js';
import { reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { alongAxis, repeat } from '../../layers/axes.js';
import { refuse } from '../../refusal.js';
import { axisIn, product, range } from '../../vocabulary/shapes.js';
import { boundsOf, isFloat, type PlanDType } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

/** A scale or a zero point: one for all, one for each entry of an axis, or one for each block along it. */
function spreadOut(call: OnnxCall, given: Node): Node {
  const [{ x }, along, block] = [call, call.int('axis', 1), call.int('block_size', 0)];
  if (product(given.shape) === 1) return reshape(given, []);
  const axis = axisIn(x.shape.length, along);
  return block > 0
    ? slice(repeat(given, axisIn(given.shape.length, axis), block, false), axis, 0, x.shape[axis])
    : alongAxis(given, x, axis);
}

function codesOf(x: Node, scale: Node, zero: Node | number, dtype: PlanDType): Node {
  if (isFloat(dtype)) refuse(`codes of type ${dtype}`);
  return cast(
    compute('hardTanh', compute('add', compute('round', compute('divide', x, scale)), zero), ...boundsOf(dtype)),
    dtype,
  );
}

function quantised(call: OnnxCall): Node {
  const scale = cast(spreadOut(call, call.input(1)), call.type('precision', call.input(1).dtype));
  const zero = call.has(2) ? cast(spreadOut(call, call.input(2)), scale.dtype) : 0;
  return codesOf(
    cast(call.x, scale.dtype),
    scale,
    zero,
    call.type('output_dtype', call.has(2) ? call.input(2).dtype : 'uint8'),
  );
}

function dequantised(call: OnnxCall): Node {
  const dtype = call.type('output_dtype', call.input(1).dtype);
  const [scale, zero] = [1, 2].map((at) => (call.has(at) ? cast(spreadOut(call, call.input(at)), dtype) : 0));
  return compute('multiply', compute('subtract', cast(call.x, dtype), zero), scale);
}

function dynamicallyQuantised({ x }: OnnxCall): Node[] {
  const [low, high] = (['min', 'max'] as const).map((end) =>
    compute(end, reshape(reduce(end, x, range(0, x.shape.length)), []), 0),
  );
  const scale = select(compute('equal', low, high), 1, compute('divide', compute('subtract', high, low), 255));
  const zero = codesOf(compute('negate', low), scale, 0, 'uint8');
  return [codesOf(x, scale, cast(zero, x.dtype), 'uint8'), scale, zero];
}

export const QUANTISATION: Lowerings<OnnxCall> = {
  DequantizeLinear: dequantised,
  DynamicQuantizeLinear: dynamicallyQuantised,
  QuantizeLinear: quantised,
};
