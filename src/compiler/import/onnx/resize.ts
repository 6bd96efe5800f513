import type { Node } from '../../graph/node.js';
import { resizeAxis } from '../../layers/resize.js';
import { affineGrid, sampleGrid } from '../../layers/sampling.js';
import { refuse } from '../../refusal.js';
import { call as apply, type Formula, less, minus, over, plus, times, where, X } from '../../vocabulary/formula.js';
import { axisIn, fixed, range, withLength } from '../../vocabulary/shapes.js';
import { multiply, type Size, sameSize } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

/** Where entry `X` of the result lies in the operand. */
type Transform = (scale: Formula, from: Formula, to: Formula) => Formula;

const halfPixel: Transform = (scale) => minus(over(plus(X, 0.5), scale), 0.5);

const TRANSFORMS = {
  align_corners: (_, from, to) => over(times(X, minus(from, 1)), apply('max', minus(to, 1), 1)),
  asymmetric: (scale) => over(X, scale),
  half_pixel: halfPixel,
  half_pixel_symmetric: (scale, from, to) => plus(over(minus(from, over(to, scale)), 2), halfPixel(scale, from, to)),
  pytorch_half_pixel: (scale, from, to) => where(less(1, to), halfPixel(scale, from, to), 0),
  tf_half_pixel_for_nn: (scale) => over(plus(X, 0.5), scale),
} satisfies Record<string, Transform>;

const INTERPOLATIONS = {
  nearest: 'nearest',
  linear: 'linear',
  bilinear: 'linear',
  cubic: 'cubic',
  bicubic: 'cubic',
} as const;
/** Each rounds the position after this shift. */
const ROUNDINGS = {
  ceil: ['ceil', 0],
  floor: ['floor', 0],
  round_prefer_ceil: ['floor', 0.5],
  round_prefer_floor: ['ceil', -0.5],
} as const;

/** Before version 11, the scales are the second input or an attribute, and there are no sizes. */
function scalesOf(call: OnnxCall, isOld: boolean): readonly number[] {
  const at = isOld ? 1 : 2;
  return call.attribute('scales')?.floats ?? (call.has(at) ? call.numbers(at) : []);
}

function scaledExtent(extent: Size, scale: number): Size {
  return Number.isInteger(scale) ? multiply(extent, scale) : Math.floor(Math.fround(fixed(extent) * scale));
}

function resize(call: OnnxCall): Node {
  const rank = call.x.shape.length;
  const isOld = call.site.version < 11;
  const transform = call.choice<Transform>(
    'coordinate_transformation_mode',
    isOld ? 'asymmetric' : 'half_pixel',
    TRANSFORMS,
  );
  const interpolation = call.choice('mode', 'nearest', INTERPOLATIONS);
  const rounding = call.choice('nearest_mode', 'round_prefer_floor', ROUNDINGS);
  const [slope, staysInside] = [call.float('cubic_coeff_a', -0.75), call.flag('exclude_outside')];
  call.choice('keep_aspect_ratio_policy', 'stretch', { stretch: true });
  call.attribute('extrapolation_value');
  if (call.flag('antialias')) refuse('antialias');
  const axes = call.ints('axes', range(0, rank)).map((axis) => axisIn(rank, axis));
  const scales = scalesOf(call, isOld);
  const sizes = scales.length > 0 ? undefined : call.shape(3);
  withLength<Size>(sizes ?? scales, axes.length, 'scales or sizes');
  return axes.reduceRight((x, axis, at) => {
    const extent = x.shape[axis];
    const count = sizes?.[at] ?? scaledExtent(extent, scales[at]);
    if (!sizes && !(scales[at] > 0)) refuse('a scale that is not a positive number');
    if (sizes ? sameSize(count, extent) : scales[at] === 1) return x;
    if (!sizes && transform === TRANSFORMS.align_corners && !sameSize(count, multiply(extent, scales[at]))) {
      // The standard and ONNX Runtime disagree on these.
      refuse('align_corners and a scale that does not give a whole size');
    }
    const [from, to] = [{ size: extent }, { size: count }];
    const exact = transform(sizes ? over(to, from) : { constant: scales[at] }, from, to);
    const [round, shift] = isOld ? ROUNDINGS[scales[at] < 1 ? 'ceil' : 'floor'] : rounding;
    const position = interpolation === 'nearest' ? apply(round, plus(exact, shift)) : exact;
    return resizeAxis(x, axis, count, { position, dtype: 'float32', interpolation, slope, staysInside });
  }, call.x);
}

function sampled(call: OnnxCall): Node {
  return sampleGrid(call.x, call.input(1), {
    interpolation: call.choice('mode', 'linear', INTERPOLATIONS),
    padding: call.choice('padding_mode', 'zeros', {
      zeros: 'zeros',
      border: 'border',
      reflection: 'reflection',
    } as const),
    alignCorners: call.flag('align_corners'),
  });
}

export const RESIZE: Lowerings<OnnxCall> = {
  AffineGrid: (call) => affineGrid(call.x, call.shape(1).slice(2), call.flag('align_corners')),
  GridSample: sampled,
  Resize: resize,
  Upsample: resize,
};
