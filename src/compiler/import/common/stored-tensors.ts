import { checkShape } from '../../graph/node.js';
import { makeTensor, numericElements, type Tensor } from '../../graph/tensors.js';
import { refuse } from '../../refusal.js';
import { countOf } from '../../vocabulary/shapes.js';
import { BYTES_PER_ELEMENT, type PlanDType } from '../../vocabulary/types.js';

const READERS: Record<PlanDType, (view: DataView, offset: number) => number> = {
  float32: (view, offset) => view.getFloat32(offset, true),
  float64: (view, offset) => view.getFloat64(offset, true),
  int8: (view, offset) => view.getInt8(offset),
  int16: (view, offset) => view.getInt16(offset, true),
  int32: (view, offset) => view.getInt32(offset, true),
  int64: (view, offset) => view.getInt32(offset + 4, true) * 2 ** 32 + view.getUint32(offset, true),
  uint8: (view, offset) => view.getUint8(offset),
  bool: (view, offset) => Number(view.getUint8(offset) !== 0),
};

/** Reads little-endian elements. Nothing is allocated unless the shape fits the bytes. */
export function tensorFromBytes(dtype: PlanDType, shape: readonly number[], bytes: Uint8Array): Tensor {
  checkShape(shape);
  const [count, width] = [countOf(shape), BYTES_PER_ELEMENT[dtype]];
  if (count * width !== bytes.length)
    refuse(`a ${dtype} tensor of ${count} elements is stored in ${bytes.length} bytes`);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const elements = numericElements(dtype, count);
  const read = READERS[dtype];
  for (let at = 0; at < count; at++) elements[at] = read(view, at * width);
  return makeTensor(dtype, shape, elements);
}

/** Looks up a format's code for a type, among its names for them. */
export function dtypeNamed(name: string | undefined): PlanDType {
  return name && Object.hasOwn(READERS, name)
    ? (name as PlanDType)
    : refuse(`the type ${name ?? 'of an unknown code'}`);
}
