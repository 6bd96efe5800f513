// The signature to verify, and the values to give it.
import { TensorbridgeError } from '../errors.js';
import { elementCount } from '../ffi/arrays.js';
import { identifyModel } from '../models/identify.js';
import type { ModelOptions } from '../models/loadable.js';
import { type KnownModel, type LoadedModel, loadSignature } from '../models/signature.js';
import { convertForModel } from '../npy/convert.js';
import type { NpyArray } from '../npy/read.js';
import { matchFiles, type NamedFile, specsFromFiles, valuesOf } from '../signature/named-files.js';
import { formatShape } from '../signature/text.js';
import type { Extent, TensorSpec } from '../signature/types.js';
import { gather, otherOrders, strided, type Values, zeros } from './values.js';

const OTHER_FREE_EXTENT = 32;
const MOST_SEEDED_ELEMENTS = 1 << 26;

function dense(array: NpyArray): Values {
  return array.strides ? gather(array, array.shape, strided(array.shape, array.strides)) : array;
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

export async function signatureFor(
  path: string,
  selection: ModelOptions,
  files: readonly NamedFile[],
): Promise<LoadedModel> {
  if (selection.inputs || !files.length || identifyModel(path).format !== 'torchscript') {
    return loadSignature(path, selection);
  }
  let failure: unknown;
  for (const inputs of guessesFrom(files)) {
    try {
      return await loadSignature(path, { ...selection, inputs });
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}

function fits(shape: readonly number[], wanted: readonly Extent[]): boolean {
  return shape.length === wanted.length && wanted.every((n, axis) => typeof n !== 'number' || n === shape[axis]);
}

export function givenInputs(specs: readonly TensorSpec[], files: readonly NamedFile[]): Values[] {
  return matchFiles('input', specs, files).map((file, i) => {
    const { path } = file;
    const values = dense(convertForModel(valuesOf(file), specs[i], path));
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
  const batchWords = new Set<Extent>(specs.map(({ shape }) => shape[0]).filter((n) => typeof n === 'string'));
  return specs.map(({ name, dtype, shape: declared }) => {
    const shape = declared.map((n, axis) =>
      typeof n === 'number' ? n : axis === 0 || batchWords.has(n) ? batch : OTHER_FREE_EXTENT,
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

export function seededFor({ named, inputs }: KnownModel, seed: number, batch: number): Values[] {
  return seededInputs(named?.inputs ?? inputs, seed, batch);
}

/** The expected values of those outputs that have a file, in the file's own type. */
export function expectedOutputs(specs: readonly TensorSpec[], files: readonly NamedFile[]): (Values | undefined)[] {
  if (!files.length) return specs.map(() => undefined);
  const known = files.every(({ name }) => specs.some((spec) => spec.name === name));
  const named = known ? specs.filter((spec) => files.some(({ name }) => name === spec.name)) : specs;
  const paths = matchFiles('output', named, files);
  return specs.map((spec) => (named.includes(spec) ? dense(valuesOf(paths[named.indexOf(spec)])) : undefined));
}
