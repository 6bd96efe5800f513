// Bounds from the data that a model was trained on.
import type { Statements } from '../compiler/emit/tbm/about.js';
import { TensorbridgeError, UsageError } from '../errors.js';
import { elementCount } from '../ffi/arrays.js';
import { convertForModel } from '../npy/convert.js';
import type { NamedFile } from '../npy/named-files.js';
import { gather, subscriptsOf, type Values, zeros } from '../npy/values.js';
import { batchAxisOf } from '../signature/batch.js';
import { formatShape, quoted, quotedList } from '../signature/text.js';
import type { Signature, TensorSpec } from '../signature/types.js';
import { dense, fits } from '../verify/inputs.js';

/** The least and the greatest of each element along `axis`. */
function extremes({ shape, data }: Values, axis: number, path: string): [Float64Array, Float64Array] {
  const [width, count] = [elementCount(shape.slice(axis + 1)), shape[axis]];
  if (data.length === 0) throw new TensorbridgeError(`'${path}' is empty, so it gives no bounds.`);
  const [least, greatest] = [Infinity, -Infinity].map((start) => new Float64Array(data.length / count).fill(start));
  for (let at = 0; at < data.length; at++) {
    const [value, place] = [Number(data[at]), Math.floor(at / (width * count)) * width + (at % width)];
    if (!Number.isFinite(value)) {
      const index = formatShape(subscriptsOf(at, shape));
      throw new TensorbridgeError(`'${path}' has ${value} at ${index}, so it gives no bounds. Leave such rows out.`);
    }
    if (value < least[place]) least[place] = value;
    if (value > greatest[place]) greatest[place] = value;
  }
  return [least, greatest];
}

/** Rounding takes no bound past the data, since those are of the same type. */
function typedBound({ dtype }: TensorSpec, shape: readonly number[], values: Float64Array, sign: number): Values {
  const bound = zeros(dtype, shape);
  const bits = Number(/\d+/.exec(dtype));
  const [least, most] = dtype === 'uint8' ? [0, 255] : [-(2 ** (bits - 1)), 2 ** (bits - 1) - (bits < 64 ? 1 : 1024)];
  for (const [at, value] of values.entries()) {
    const whole = Math.min(Math.max(sign * Math.floor(sign * value), least), most);
    bound.data[at] = dtype.startsWith('float') ? value : dtype === 'int64' ? BigInt(whole) : whole;
  }
  return bound;
}

/** Nothing if the file has one value of a tensor that all rows share, which shows no range. */
function boundsOf(signature: Signature, spec: TensorSpec, file: NamedFile, margin: number): Values[] | undefined {
  const values = dense(convertForModel(file.read(), spec, file.path));
  const batchAxis = batchAxisOf(signature, spec);
  const isFree = batchAxis !== undefined && typeof spec.shape[batchAxis] !== 'number';
  const isStacked = !isFree && fits(values.shape.slice(1), spec.shape) && values.shape.length > 0;
  if (!isStacked && batchAxis === undefined && fits(values.shape, spec.shape)) return undefined;
  const axis = isStacked ? 0 : (batchAxis ?? 0);
  if (!isStacked && !(spec.shape.length && fits(values.shape, spec.shape.with(axis, null)))) {
    const wanted = formatShape(spec.shape.map((extent) => (typeof extent === 'number' ? extent : null)));
    throw new TensorbridgeError(
      `'${file.path}' has shape ${formatShape(values.shape)}, but ${quoted(spec.name)} is ${wanted}. Save it in that shape.`,
    );
  }
  const [least, greatest] = extremes(values, axis, file.path);
  return [-1, 1].map((sign) => {
    const widened = (sign < 0 ? least : greatest).map(
      (value, at) => value + sign * margin * (greatest[at] - least[at]),
    );
    const row = typedBound(spec, values.shape.toSpliced(axis, 1), widened, sign);
    // A fixed batch is an axis like any other, unless the load frees it.
    return isFree || isStacked
      ? row
      : gather(row, values.shape.with(0, spec.shape[0] as number), (at) => at % widened.length);
  });
}

export function boundsFrom(
  signature: Signature,
  files: readonly NamedFile[],
  margin: number,
  note: (text: string) => void,
): Statements {
  const specs = [...signature.inputs, ...signature.outputs];
  const stray = files.find(({ name }) => !specs.some((spec) => spec.name === name));
  if (stray) {
    const names = quotedList(specs.map(({ name }) => name));
    throw new UsageError(
      `'${stray.path}' is no tensor of the model. Give --bounds-from an .npz with keys among ${names}.`,
    );
  }
  const [lowest, highest] = [new Map<number, Values>(), new Map<number, Values>()];
  for (const [at, spec] of specs.entries()) {
    const file = files.find(({ name }) => name === spec.name);
    const bounds = file && spec.dtype !== 'bool' && boundsOf(signature, spec, file, margin);
    if (bounds) for (const [side, all] of [lowest, highest].entries()) all.set(at, bounds[side]);
    else if (file)
      note(`${quoted(spec.name)} gets no bounds, as it ${spec.dtype === 'bool' ? 'is logical' : 'has no rows'}.`);
  }
  return { lowest, highest };
}
