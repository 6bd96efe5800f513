import { checkShape, type Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { concat } from '../../graph/ops/concat.js';
import { constant, scalar, vector } from '../../graph/ops/constant.js';
import { reshape } from '../../graph/ops/reshape.js';
import { makeTensor } from '../../graph/tensors.js';
import { entryAt } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { countOf } from '../../vocabulary/shapes.js';
import type { PlanDType, Weight } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import type { DeclaredInput } from '../common/ports.js';
import { toNumber } from '../common/protobuf.js';
import { dtypeNamed, tensorFromBytes } from '../common/stored-tensors.js';
import type { TfShape, TfTensor } from './schema.js';
import { Complex, type Whole } from './values.js';

/** By TensorFlow's code, from 1. */
const TYPE_NAMES =
  `float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 bfloat16 qint16
  quint16 uint16 complex128 float16 resource variant uint32 uint64`.split(/\s+/);

/** A reference to a variable has its type's code plus this. */
const REFERENCE = 100;

function typeName(code: number): string | undefined {
  return TYPE_NAMES[(code % REFERENCE) - 1];
}

export function dtypeOf(code: number): PlanDType {
  return dtypeNamed(typeName(code));
}

/** The type of the parts, if the code is that of a complex type. */
export function partTypeOf(code: number): PlanDType | undefined {
  return lookUp<PlanDType>({ complex64: 'float32', complex128: 'float64' }, typeName(code) ?? '');
}

/** Complex numbers are stored with their two parts as a last axis. */
export function storedValue(code: number, shape: readonly number[], bytes: Uint8Array, weight?: Weight): Whole {
  const part = partTypeOf(code);
  if (!part) return constant(tensorFromBytes(dtypeOf(code), shape, bytes), weight);
  const pairs = constant(tensorFromBytes(part, [...shape, 2], bytes), weight);
  return new Complex(entryAt(pairs, shape.length, 0), entryAt(pairs, shape.length, 1));
}

export function extentsOf(shape: TfShape | null): number[] {
  return shape?.extents.map(({ size }) => toNumber(size)) ?? [];
}

export function declaredInput(name: string, code: number, shape: TfShape | null | undefined): DeclaredInput {
  const extents = shape && !shape.unknownRank ? extentsOf(shape) : undefined;
  return { name, dtype: typeName(code), shape: extents?.map((extent) => (extent < 0 ? null : extent)) };
}

function listedValues(dtype: PlanDType, tensor: TfTensor): readonly number[] {
  if (dtype === 'float32') return tensor.floats;
  if (dtype === 'float64') return tensor.doubles;
  if (dtype === 'int64') return tensor.longs.map(toNumber);
  return dtype === 'bool' ? tensor.bools.map(Number) : tensor.ints;
}

/** A list of values may be short, and then its last one repeats. */
function fromList(dtype: PlanDType, shape: readonly number[], values: readonly number[]): Node {
  checkShape(shape);
  const missing = countOf(shape) - values.length;
  if (missing < 0) refuse('more values than its shape holds');
  if (missing === 0) return constant(makeTensor(dtype, shape, values));
  const last = scalar(dtype, values.at(-1) ?? 0);
  return values.length <= 1
    ? broadcast(last, shape)
    : reshape(concat([vector(dtype, values), broadcast(last, [missing])], 0), shape);
}

export function constantOf(tensor: TfTensor): Whole {
  const [part, shape] = [partTypeOf(tensor.dtype), extentsOf(tensor.shape)];
  if (tensor.content.length > 0) return storedValue(tensor.dtype, shape, tensor.content);
  if (!part) return fromList(dtypeOf(tensor.dtype), shape, listedValues(dtypeOf(tensor.dtype), tensor));
  const pairs = part === 'float32' ? tensor.floatPairs : tensor.doublePairs;
  const [re, im] = [0, 1].map((side) =>
    fromList(
      part,
      shape,
      pairs.filter((_, at) => at % 2 === side),
    ),
  );
  return new Complex(re, im);
}
