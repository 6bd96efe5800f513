// The signature to verify, and the values to give it.

import { messageOf, TensorbridgeError } from '../errors.js';
import { elementCount } from '../ffi/arrays.js';
import { identifyModel } from '../models/identify.js';
import type { ModelOptions } from '../models/loadable.js';
import { describeModel, type KnownModel } from '../models/signature.js';
import { convertForModel } from '../npy/convert.js';
import { matchFiles, type NamedFile, specsFromFiles } from '../npy/named-files.js';
import type { NpyArray } from '../npy/read.js';
import { gather, otherOrders, strided, type Values, zeros } from '../npy/values.js';
import { formatShape } from '../signature/text.js';
import type { Extent, Signature, TensorSpec } from '../signature/types.js';

const OTHER_FREE_EXTENT = 32;
const MOST_SEEDED_ELEMENTS = 1 << 26;

export function dense(array: NpyArray): NpyArray {
  return array.strides
    ? { ...gather(array, array.shape, strided(array.shape, array.strides)), isHalf: array.isHalf }
    : array;
}

/** What a TorchScript model may take, going by its files: a free batch first, and NumPy's float64 may be by chance. */
function guessesFrom(files: readonly NamedFile[]): TensorSpec[][] {
  const found = specsFromFiles(files);
  const batch = found.find(({ shape }) => shape.length)?.shape[0];
  const free = found.map((spec) => ({ ...spec, shape: spec.shape.map((n, axis) => (!axis && n === batch ? 'n' : n)) }));
  const single = (specs: readonly TensorSpec[]): TensorSpec[] =>
    specs.map((spec) => (spec.dtype === 'float64' ? { ...spec, dtype: 'float32' } : spec));
  return found.some(({ dtype }) => dtype === 'float64') ? [free, found, single(free), single(found)] : [free, found];
}

/** Gives `use` the options, with what the files tell of a TorchScript model's inputs. */
export async function withFiles<T>(
  path: string,
  options: ModelOptions,
  files: readonly NamedFile[],
  use: (path: string, options: ModelOptions) => Promise<T>,
): Promise<T> {
  if (options.inputs || !files.length || identifyModel(path).format !== 'torchscript') return use(path, options);
  // An archive may hold outputs too. LibTorch's request for --input is all that names the inputs.
  const isCase = files.length > 1 && files.some(({ isMember }) => isMember);
  const request = isCase ? await describeModel(path, options).then(() => '', messageOf) : '';
  const needed = [...request.matchAll(/--input '?([^\s=]+)=/g)].map(([, name]) => ({ name }));
  const own = needed.length ? matchFiles('input', needed, files) : files;
  let failure: unknown;
  for (const inputs of guessesFrom(own)) {
    try {
      return await use(path, { ...options, inputs });
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}

export function fits(shape: readonly number[], wanted: readonly Extent[]): boolean {
  return shape.length === wanted.length && wanted.every((n, axis) => typeof n !== 'number' || n === shape[axis]);
}

export function givenInputs(specs: readonly TensorSpec[], files: readonly NamedFile[]): Values[] {
  return matchFiles('input', specs, files).map((file, i) => {
    const { path } = file;
    const values = dense(convertForModel(file.read(), specs[i], path));
    const { shape } = values;
    if (fits(shape, specs[i].shape)) return values;
    const order = otherOrders(shape.length).find((axes) =>
      fits(
        axes.map((axis) => shape[axis]),
        specs[i].shape,
      ),
    );
    throw new TensorbridgeError(
      `'${path}' has shape ${formatShape(shape)}, but input '${specs[i].name}' is ${formatShape(specs[i].shape)}. ` +
        (order ? `Its axes look transposed: it fits after transpose(${order.join(', ')}).` : 'Save it in that shape.'),
    );
  });
}

/** A linear congruential generator; the same seed gives the same inputs on every machine. */
function randomSequence(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Reals are in [0.1, 1) and the rest 0 or 1, where most models are defined. */
export function seededInputs(specs: readonly TensorSpec[], seed: number, batch: number): Values[] {
  const random = randomSequence(seed);
  const batchWords = new Set<Extent>(
    specs
      .map(({ shape, batchAxis }) => (batchAxis === null ? 0 : shape[batchAxis ?? 0]))
      .filter((n) => typeof n === 'string'),
  );
  return specs.map(({ name, dtype, shape: declared, batchAxis }) => {
    const shape = declared.map((n, axis) =>
      typeof n === 'number'
        ? n
        : (axis === 0 && batchAxis === undefined) || batchWords.has(n)
          ? batch
          : OTHER_FREE_EXTENT,
    );
    if (elementCount(shape) > MOST_SEEDED_ELEMENTS) {
      throw new TensorbridgeError(
        `input '${name}' would be ${formatShape(shape)}, which is too large to make up. Lower --batch, or give --in.`,
      );
    }
    const values = zeros(dtype, shape);
    const real = /^(float|complex)/.test(dtype);
    for (let i = 0; i < values.data.length; i++) {
      const value = real ? 0.1 + 0.9 * random() : Math.round(random());
      values.data[i] = dtype === 'int64' ? BigInt(value) : value;
    }
    return values;
  });
}

/** By the compiler's names for extents, where there are such, as they tell which must be equal. */
export function seededFor({ named, inputs }: KnownModel, seed: number, batch: number): Values[] {
  return seededInputs(named?.inputs ?? inputs, seed, batch);
}

/** The expected values of those outputs that have a file, in the file's own type. An archive may hold inputs too. */
export function expectedOutputs(
  { inputs, outputs }: Signature,
  given: readonly NamedFile[],
  isExample = false,
): (NpyArray | undefined)[] {
  const among = (specs: readonly TensorSpec[], { name }: NamedFile) => specs.some((spec) => spec.name === name);
  const isInput = (file: NamedFile): boolean =>
    (isExample && given.length === 1 && inputs.length === 1) ||
    Boolean(file.isMember && among(inputs, file) && !among(outputs, file));
  const files = given.filter((file) => !isInput(file));
  // A misspelt key would otherwise go unchecked.
  const stray = files.find((file) => !among(outputs, file));
  const named = stray ? outputs : outputs.filter((spec) => files.some(({ name }) => name === spec.name));
  const matched = matchFiles(
    'output',
    named,
    files.map((file) => ({ ...file, isMember: false })),
  );
  return outputs.map((spec) => (named.includes(spec) ? dense(matched[named.indexOf(spec)].read()) : undefined));
}
