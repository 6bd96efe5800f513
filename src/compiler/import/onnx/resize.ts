import type { Node } from '../../graph/node.js';
import {
  cubicTaps,
  linearTaps,
  nearestTap,
  resizeAxis,
  type Sampler,
  type Tap,
  tapsInside,
} from '../../layers/resize.js';
import { affineGrid, sampleGrid } from '../../layers/sampling.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, range, withLength } from '../../vocabulary/shapes.js';
import { multiply, type Size, sameSize } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

/** Where entry `at` of the result lies in the operand. Single precision decides ties as in ONNX Runtime. */
type Transform = (at: number, scale: number, from: number, to: number) => number;

const single = Math.fround;
const halfPixel: Transform = (at, scale) => single(single((at + 0.5) / scale) - 0.5);

const TRANSFORMS = {
  align_corners: (at, _, from, to) => (to === 1 ? 0 : single((at * (from - 1)) / (to - 1))),
  asymmetric: (at, scale) => single(at / scale),
  half_pixel: halfPixel,
  half_pixel_symmetric: (at, scale, from, to) =>
    (from / 2) * (1 - to / (scale * from)) + halfPixel(at, scale, from, to),
  pytorch_half_pixel: (at, scale, from, to) => (to > 1 ? halfPixel(at, scale, from, to) : 0),
  tf_half_pixel_for_nn: (at, scale) => single((at + 0.5) / scale),
} satisfies Record<string, Transform>;

const ROUNDINGS = {
  ceil: Math.ceil,
  floor: Math.floor,
  round_prefer_ceil: (position: number): number => Math.floor(position + 0.5),
  round_prefer_floor: (position: number): number => Math.ceil(position - 0.5),
};

function interpolationOf(call: OnnxCall, isOld: boolean): (position: number, from: number, scale: number) => Tap[] {
  const round = call.choice('nearest_mode', 'round_prefer_floor', ROUNDINGS);
  const [slope, staysInside] = [call.float('cubic_coeff_a', -0.75), call.flag('exclude_outside')];
  return call.choice('mode', 'nearest', {
    nearest: (position: number, _: number, scale: number) =>
      nearestTap(isOld ? (scale < 1 ? Math.ceil : Math.floor)(position) : round(position)),
    linear: linearTaps,
    bilinear: linearTaps,
    cubic: (position: number, from: number) =>
      staysInside ? tapsInside(cubicTaps(position, slope), from) : cubicTaps(position, slope),
  });
}

/** Before version 11, the scales are the second input or an attribute, and there are no sizes. */
function scalesOf(call: OnnxCall, isOld: boolean): readonly number[] {
  const at = isOld ? 1 : 2;
  return call.attribute('scales')?.floats ?? (call.has(at) ? call.numbers(at) : []);
}

function scaledExtent(extent: Size, scale: number): Size {
  return Number.isInteger(scale) ? multiply(extent, scale) : Math.floor(single(fixed(extent) * scale));
}

function resize(call: OnnxCall): Node {
  const rank = call.x.shape.length;
  const isOld = call.site.version < 11;
  const transform = call.choice<Transform>(
    'coordinate_transformation_mode',
    isOld ? 'asymmetric' : 'half_pixel',
    TRANSFORMS,
  );
  const interpolate = interpolationOf(call, isOld);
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
    if (sizes ? sameSize(count, extent) : scales[at] === 1) return x;
    if (!sizes && transform === TRANSFORMS.align_corners && !sameSize(count, multiply(extent, scales[at]))) {
      // The standard and ONNX Runtime disagree on these.
      refuse('align_corners and a scale that does not give a whole size');
    }
    const sampler: Sampler = (place, from, to) => {
      const scale = scales[at] ?? single(to / from);
      return interpolate(transform(place, scale, from, to), from, scale);
    };
    return resizeAxis(x, axis, count, sampler);
  }, call.x);
}

function sampled(call: OnnxCall): Node {
  const kinds = { nearest: 'nearest', linear: 'linear', bilinear: 'linear', cubic: 'cubic', bicubic: 'cubic' } as const;
  return sampleGrid(call.x, call.input(1), {
    interpolation: call.choice('mode', 'linear', kinds),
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
