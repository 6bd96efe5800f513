/** Complex tensors, as pairs of real ones, and Fourier transforms. */

import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { transpose } from '../../graph/ops/transpose.js';
import {
  COMPLEX_FUNCTIONS,
  completed,
  complexProduct,
  complexQuotient,
  conjugate,
  eachPart,
  type Pair,
} from '../../layers/complex.js';
import { fourierOnAxes } from '../../layers/fourier.js';
import { refuse } from '../../refusal.js';
import { axisIn, range, withLength } from '../../vocabulary/shapes.js';
import type { Lowerings } from '../common/operands.js';
import { SHARED } from '../common/operators.js';
import { ARRAYS } from './arrays.js';
import type { TfCall, TfLowerings } from './call.js';
import { GRADIENTS } from './gradients.js';
import { INDEXING } from './indexing.js';
import { MATH } from './math.js';
import { MATRICES } from './matrices.js';
import { constantOf, dtypeOf, partTypeOf } from './tensors.js';
import { asTensor, Complex, mapTensors, type Whole } from './values.js';

function complete(z: Pair): Complex {
  const { re, im } = completed(z);
  return new Complex(re, im);
}

const wholeOf = (value: Pair | Node): Whole => ('re' in value ? complete(value) : value);

function complexAt(call: TfCall, at: number): Complex {
  const value = call.value(at);
  return value instanceof Complex ? value : complete({ re: asTensor(value) });
}

const realLowering = (name: string): Lowerings<TfCall>[string] =>
  MATH[name] ?? ARRAYS[name] ?? INDEXING[name] ?? GRADIENTS[name] ?? MATRICES[name] ?? SHARED[name];

const partOf = (call: TfCall, part: 're' | 'im'): TfCall =>
  call.on(call.values.map((value) => (value instanceof Complex ? value[part] : value)));

/** An operator that only moves or adds its complex operands does so to each part. */
function linear(name: string): (call: TfCall) => Complex[] {
  return (call) => {
    const [re, im] = (['re', 'im'] as const).map((part) => [realLowering(name)(partOf(call, part))].flat());
    return re.map((own, at) => new Complex(own, im[at]));
  };
}

/** An operator that is linear in each operand. `conjugated` names the flag that conjugates each. */
function productBy(name: string, ...conjugated: readonly string[]): (call: TfCall) => Whole[] | Whole {
  return (call) => {
    if (call.values.length === 1) return linear(name)(call);
    const [a, b] = withLength(call.values, 2, 'operands').map((_, at) =>
      conjugated[at] && call.flag(conjugated[at]) ? conjugate(complexAt(call, at)) : complexAt(call, at),
    );
    return complete(complexProduct(a, b, (x, y) => realLowering(name)(call.on([x, y])) as Node));
  };
}

/** From a complex type to a real one drops the imaginary part. */
function castTo(call: TfCall): Whole {
  if (call.flag('Truncate')) refuse('truncation');
  const [value, code] = [call.value(0), call.read('DstT', ({ type }) => type)];
  const [dtype, z] = [partTypeOf(code), value instanceof Complex ? value : { re: asTensor(value) }];
  if (dtype) return complete(eachPart(z, (part) => cast(part, dtype)));
  return cast(
    dtypeOf(code) === 'bool' && value instanceof Complex ? COMPLEX_FUNCTIONS.abs(value) : z.re,
    dtypeOf(code),
  );
}

const LINEAR =
  `Add AddN AddV2 BiasAdd BroadcastTo ConcatV2 Cumsum EnsureShape ExpandDims Fill GatherNd GatherV2 MatrixBandPart
  MatrixDiagPartV3 MatrixDiagV3 Mean MirrorPad Neg Pack Pad PadV2 Reshape ResourceGather ReverseV2 Roll ScatterNd Select SelectV2
  Slice Snapshot Split SplitV Squeeze StopGradient StridedSlice StridedSliceGrad Sub Sum TensorScatterAdd TensorScatterUpdate
  TensorStridedSliceUpdate Tile Transpose Unpack UnsortedSegmentSum ZerosLike`.split(/\s+/);

const divide = (call: TfCall): Complex => complete(complexQuotient(complexAt(call, 0), complexAt(call, 1)));
const unary =
  (lower: (z: Complex) => Pair | Node) =>
  (call: TfCall): Whole =>
    wholeOf(lower(complexAt(call, 0)));

/** Operators that real tensors have too, where an operand is complex. */
export const ON_COMPLEX: TfLowerings = {
  ...Object.fromEntries(LINEAR.map((name) => [name, linear(name)])),
  ...Object.fromEntries(
    ['Rank', 'Shape', 'ShapeN', 'Size'].map((name) => [name, (call: TfCall) => ARRAYS[name](partOf(call, 're'))]),
  ),
  BatchMatMulV2: productBy('BatchMatMulV2', 'adj_x', 'adj_y'),
  Div: divide,
  Einsum: productBy('Einsum'),
  Exp: unary(COMPLEX_FUNCTIONS.exp),
  Log: unary(COMPLEX_FUNCTIONS.log),
  MatMul: productBy('MatMul'),
  Mul: productBy('Mul'),
  OnesLike: unary(({ re }) => ({ re: filled(re.dtype, re.shape, 1) })),
  RealDiv: divide,
  Reciprocal: unary(COMPLEX_FUNCTIONS.reciprocal),
  Square: unary(COMPLEX_FUNCTIONS.square),
};

/** Of the last `count` axes. `half` is the side that holds half a spectrum, where the other is real. */
function transform(count: number, isInverse: boolean, half?: 'operand' | 'result'): (call: TfCall) => Whole {
  return (call) => {
    const z = half === 'result' ? { re: call.x } : complexAt(call, 0);
    const axes = range(-count, 0).map((axis) => axisIn(z.re.shape.length, axis));
    const lengths = half ? withLength(call.shape(1), count, 'lengths') : z.re.shape.slice(-count);
    return wholeOf(fourierOnAxes(z, { axes, lengths, isInverse, half, exponent: Number(isInverse) }));
  };
}

function conjugateTranspose(call: TfCall): Whole {
  const value = call.value(0);
  return mapTensors(value instanceof Complex ? complete(conjugate(value)) : value, (part) =>
    transpose(part, call.numbers(1)),
  );
}

export const COMPLEX: TfLowerings = {
  ...Object.fromEntries(
    ['', '2D', '3D'].flatMap((suffix, at) => [
      [`FFT${suffix}`, transform(at + 1, false)],
      [`IFFT${suffix}`, transform(at + 1, true)],
      [`RFFT${suffix}`, transform(at + 1, false, 'result')],
      [`IRFFT${suffix}`, transform(at + 1, true, 'operand')],
    ]),
  ),
  Angle: unary(COMPLEX_FUNCTIONS.angle),
  Cast: castTo,
  Complex: (call) => complete({ re: call.x, im: call.input(1) }),
  ComplexAbs: unary(COMPLEX_FUNCTIONS.abs),
  Conj: unary(conjugate),
  ConjugateTranspose: conjugateTranspose,
  Const: (call) => constantOf(call.read('value', (attribute) => attribute.tensor ?? undefined)),
  Imag: unary(({ im }) => im),
  Real: unary(({ re }) => re),
};
