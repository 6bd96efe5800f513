import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { TensorbridgeError } from '../../../errors.js';
import { makeTensor, type Tensor } from '../../graph/tensors.js';
import { DamagedModel, quoted } from '../../refusal.js';
import type { PlanDType } from '../../vocabulary/types.js';
import type { ModelFiles } from '../common/files.js';
import { toNumber } from '../common/protobuf.js';
import { dtypeNamed, tensorFromBytes } from '../common/stored-tensors.js';
import type { OnnxTensor } from './schema.js';

/** By ONNX's code, from 1. */
const TYPE_NAMES = `float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64
  complex128 bfloat16`.split(/\s+/);

const EXTERNAL = 1;

export function typeName(code: number): string | undefined {
  return TYPE_NAMES[code - 1];
}

export function dtypeOf(code: number): PlanDType {
  return dtypeNamed(typeName(code));
}

function listedValues(dtype: PlanDType, tensor: OnnxTensor): readonly number[] {
  if (dtype === 'float32') return tensor.floats;
  if (dtype === 'float64') return tensor.doubles;
  return dtype === 'int64' ? tensor.longs.map(toNumber) : tensor.ints;
}

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return !isAbsolute(way) && way.split(sep)[0] !== '..';
}

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

/** A model must not make the compiler copy just any file into a plan, by a path or by a link. */
function externalPath(model: string, location: string): string {
  const folder = resolve(dirname(model));
  const path = resolve(folder, location);
  const target = realPathOf(path);
  // A download cache links a model and its weights into one other folder.
  const homes = [realpathSync(folder), dirname(realpathSync(model))];
  const staysHome = target === undefined || homes.some((home) => isInside(home, target));
  if (!isAbsolute(location) && isInside(folder, path) && staysHome) return path;
  throw new TensorbridgeError(
    `${quoted(model)} keeps weights in ${quoted(location)}, which is outside its folder. Save it again with its data beside it.`,
  );
}

function externalBytes(tensor: OnnxTensor, model: string, files: ModelFiles): Uint8Array {
  const entries = new Map(tensor.external.map(({ key, value }) => [key, value]));
  const [location, offset = '0', length] = ['location', 'offset', 'length'].map((key) => entries.get(key));
  if (!location || location.includes('\0') || ![offset, length ?? '0'].every((text) => /^\d{1,15}$/.test(text))) {
    throw new DamagedModel(model, `it does not say where the weights ${quoted(tensor.name)} are`);
  }
  return files.read(externalPath(model, location), Number(offset), length === undefined ? undefined : Number(length));
}

export function readTensor(tensor: OnnxTensor, model: string, files: ModelFiles): Tensor {
  const [dtype, shape] = [dtypeOf(tensor.dtype), tensor.extents.map(toNumber)];
  if (tensor.location === EXTERNAL) return tensorFromBytes(dtype, shape, externalBytes(tensor, model, files));
  if (tensor.content.length > 0) return tensorFromBytes(dtype, shape, tensor.content);
  return makeTensor(dtype, shape, listedValues(dtype, tensor));
}
