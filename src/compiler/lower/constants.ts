import { isSymbolic, type Tensor } from '../graph/tensors.js';
import type { ProgramBuilder } from '../plan/builder.js';
import type { View } from '../plan/steps.js';
import { slice } from '../plan/view.js';
import { isFixed } from '../vocabulary/size.js';
import { type PlanDType, toInt64, type Weight } from '../vocabulary/types.js';

const PACKERS: Record<PlanDType, (values: Float32Array | Float64Array) => ArrayBufferView> = {
  float32: (values) => values,
  float64: (values) => values,
  int8: (values) => new Int8Array(values),
  int16: (values) => new Int16Array(values),
  int32: (values) => new Int32Array(values),
  int64: (values) => BigInt64Array.from(values, toInt64),
  uint8: (values) => new Uint8Array(values),
  bool: (values) => new Uint8Array(values),
};

export function lowerConstant(builder: ProgramBuilder, { dtype, shape, elements }: Tensor, weight?: Weight): View {
  if (!isSymbolic(elements)) return builder.constant(dtype, shape, PACKERS[dtype](elements), weight);
  const list = builder.allocate(dtype, [elements.length]);
  for (const [at, size] of elements.entries()) {
    builder.mapInto(slice(list, 0, at, 1), isFixed(size) ? { constant: size } : { size }, []);
  }
  return builder.reshape(list, shape);
}
