/** Complex tensors, as pairs of real ones, and Fourier transforms. */

import type { Node } from '../../graph/node.js';
import { broadcast, filled, zerosLike } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, map } from '../../graph/ops/elementwise.js';
import { transpose } from '../../graph/ops/transpose.js';
import { divideBySize } from '../../layers/arithmetic.js';
import { complexProduct, eachPart, fourier, fourierOfHalf, halfSpectrum, type Pair } from '../../layers/fourier.js';
import { refuse } from '../../refusal.js';
import { plus, times, X, Y } from '../../vocabulary/formula.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { axisIn, product, range, type Shape, withLength } from '../../vocabulary/shapes.js';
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

const complete = ({ re, im }: Pair): Complex => new Complex(re, im ?? zerosLike(re));

function complexAt(call: TfCall, at: number): Complex {
  const value = call.value(at);
  return value instanceof Complex ? value : complete({ re: asTensor(value) });
}

const conjugate = ({ re, im }: Complex): Complex => new Complex(re, compute('negate', im));
const squaredModulus = ({ re, im }: Complex): Node => map(plus(times(X, X), times(Y, Y)), [re, im]);

/** The squares of single-precision parts may overflow. */
function modulus(z: Complex): Node {
  const wide = complete(eachPart(z, (part) => cast(part, 'float64')));
  return cast(compute('rootOfSquares', squaredModulus(wide)), z.re.dtype);
}

function quotientOf(above: Pair, below: Complex): Complex {
  const size = modulus(below);
  const scaled = (z: Pair): Pair => eachPart(z, (part) => compute('divide', part, size));
  return complete(complexProduct(scaled(above), scaled(conjugate(below))));
}

function exponential({ re, im }: Complex): Complex {
  const part = (name: Operator): Node => compute('scale', compute(name, im), compute('exp', re));
  return new Complex(part('cos'), part('sin'));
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
  return cast(dtypeOf(code) === 'bool' && value instanceof Complex ? modulus(value) : z.re, dtypeOf(code));
}

const LINEAR =
  `Add AddN AddV2 BiasAdd BroadcastTo ConcatV2 Cumsum EnsureShape ExpandDims Fill GatherNd GatherV2 MatrixBandPart
  MatrixDiagPartV3 MatrixDiagV3 Mean MirrorPad Neg Pack Pad PadV2 Reshape ResourceGather ReverseV2 Roll ScatterNd Select SelectV2
  Slice Snapshot Split SplitV Squeeze StopGradient StridedSlice StridedSliceGrad Sub Sum TensorScatterAdd TensorScatterUpdate
  TensorStridedSliceUpdate Tile Transpose Unpack UnsortedSegmentSum ZerosLike`.split(/\s+/);

const divide = (call: TfCall): Complex => quotientOf(complexAt(call, 0), complexAt(call, 1));
const unary =
  (lower: (z: Complex) => Whole) =>
  (call: TfCall): Whole =>
    lower(complexAt(call, 0));

/** Operators that real tensors have too, where an operand is complex. */
export const ON_COMPLEX: TfLowerings = {
  ...Object.fromEntries(LINEAR.map((name) => [name, linear(name)])),
  ...Object.fromEntries(
    ['Rank', 'Shape', 'ShapeN', 'Size'].map((name) => [name, (call: TfCall) => ARRAYS[name](partOf(call, 're'))]),
  ),
  BatchMatMulV2: productBy('BatchMatMulV2', 'adj_x', 'adj_y'),
  Div: divide,
  Einsum: productBy('Einsum'),
  Exp: unary(exponential),
  Log: unary((z) => new Complex(compute('log', modulus(z)), compute('atan2', z.im, z.re))),
  MatMul: productBy('MatMul'),
  Mul: productBy('Mul'),
  OnesLike: unary(({ re }) => complete({ re: filled(re.dtype, re.shape, 1) })),
  RealDiv: divide,
  Reciprocal: unary((z) => quotientOf({ re: scalar(z.re.dtype, 1) }, z)),
  Square: unary((z) => complete(complexProduct(z, z))),
};

/** The last `count` axes. */
function axesOfTransform({ re }: Pair, count: number): number[] {
  return range(-count, 0).map((axis) => axisIn(re.shape.length, axis));
}

function transform(z: Pair, axes: readonly number[], lengths: Shape, isInverse: boolean): Pair {
  return axes.reduce((sofar, axis, at) => fourier(sofar, axis, lengths[at], isInverse), z);
}

function complexTransform(count: number, isInverse: boolean): (call: TfCall) => Complex {
  return (call) => {
    const z = complexAt(call, 0);
    const [axes, lengths] = [axesOfTransform(z, count), z.re.shape.slice(-count)];
    const result = transform(z, axes, lengths, isInverse);
    return complete(isInverse ? eachPart(result, (part) => divideBySize(part, product(lengths))) : result);
  };
}

function realTransform(count: number): (call: TfCall) => Complex {
  return (call) => {
    const [z, lengths] = [{ re: call.x }, withLength(call.shape(1), count, 'lengths')];
    const [axes, last] = [axesOfTransform(z, count), lengths[count - 1]];
    return complete(
      transform(fourier(z, axes[count - 1], last, false, halfSpectrum(last)), axes.slice(0, -1), lengths, false),
    );
  };
}

function inverseRealTransform(count: number): (call: TfCall) => Node {
  return (call) => {
    const [z, lengths] = [complexAt(call, 0), withLength(call.shape(1), count, 'lengths')];
    const axes = axesOfTransform(z, count);
    const half = transform(z, axes.slice(0, -1), lengths, true);
    return divideBySize(fourierOfHalf(half, axes[count - 1], lengths[count - 1]), product(lengths));
  };
}

function fromParts(call: TfCall): Complex {
  const { shape } = compute('add', call.x, call.input(1));
  return new Complex(broadcast(call.x, shape), broadcast(call.input(1), shape));
}

function conjugateTranspose(call: TfCall): Whole {
  const value = call.value(0);
  return mapTensors(value instanceof Complex ? conjugate(value) : value, (part) => transpose(part, call.numbers(1)));
}

export const COMPLEX: TfLowerings = {
  ...Object.fromEntries(
    ['', '2D', '3D'].flatMap((suffix, at) => [
      [`FFT${suffix}`, complexTransform(at + 1, false)],
      [`IFFT${suffix}`, complexTransform(at + 1, true)],
      [`RFFT${suffix}`, realTransform(at + 1)],
      [`IRFFT${suffix}`, inverseRealTransform(at + 1)],
    ]),
  ),
  Angle: unary(({ re, im }) => compute('atan2', im, re)),
  Cast: castTo,
  Complex: fromParts,
  ComplexAbs: unary(modulus),
  Conj: unary(conjugate),
  ConjugateTranspose: conjugateTranspose,
  Const: (call) => constantOf(call.read('value', (attribute) => attribute.tensor ?? undefined)),
  Imag: unary(({ im }) => im),
  Real: unary(({ re }) => re),
};
