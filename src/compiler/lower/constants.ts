import { isSymbolic, type Tensor } from '../graph/tensors.js';
import type { ProgramBuilder } from '../plan/builder.js';
import type { View } from '../plan/steps.js';
import { slice } from '../plan/view.js';
import { isFixed } from '../vocabulary/size.js';
import { ARRAY_TYPES, isFloat, type PlanDType, toInt64, type Weight } from '../vocabulary/types.js';

function packed(dtype: PlanDType, values: Float32Array | Float64Array): ArrayBufferView {
  if (dtype === 'int64') return BigInt64Array.from(values, toInt64);
  return isFloat(dtype) ? values : new ARRAY_TYPES[dtype](values);
}

export function lowerConstant(builder: ProgramBuilder, { dtype, shape, elements }: Tensor, weight?: Weight): View {
  if (!isSymbolic(elements)) return builder.constant(dtype, shape, packed(dtype, elements), weight);
  const list = builder.allocate(dtype, [elements.length]);
  for (const [at, size] of elements.entries()) {
    builder.mapInto(slice(list, 0, at, 1), isFixed(size) ? { constant: size } : { size }, []);
  }
  return builder.reshape(list, shape);
}
