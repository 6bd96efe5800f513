import { UsageError } from '../errors.js';
import type { NdArray } from '../ffi/arrays.js';
import type { ModelFile } from '../ffi/identify.js';
import { type LoadOptions, openModel } from '../ffi/model.js';
import { convertForModel } from '../npy/convert.js';
import { encodeNpy } from '../npy/encode.js';
import { type NpyArray, readNpy } from '../npy/read.js';
import { matchFiles, type NamedFile } from '../signature/named-files.js';
import type { FoundSpec, TensorSpec } from '../signature/types.js';

export interface RunOrder {
  readonly model: ModelFile;
  readonly options: LoadOptions;
  readonly files: readonly NamedFile[];
}

export interface RunResult {
  readonly inputs: readonly FoundSpec[];
  readonly outputs: readonly (TensorSpec & { readonly npy: Uint8Array })[];
}

/** TorchScript does not describe its inputs, so the files do. */
function specsFromFiles(files: readonly NamedFile[], arrays: ReadonlyMap<string, NpyArray>): TensorSpec[] {
  return files.map(({ name, path }) => {
    if (name === undefined && files.length > 1) throw new UsageError(`say which input '${path}' is, as NAME=FILE`);
    const { dtype, shape } = arrays.get(path) as NpyArray;
    return { name: name ?? 'input', dtype, shape };
  });
}

export async function runInProcess(
  { model: file, options, files }: RunOrder,
  loaded: () => Promise<void>,
): Promise<RunResult> {
  const arrays = new Map(files.map(({ path }) => [path, readNpy(path)]));
  const inferred = file.format === 'torchscript' && !options.inputs;
  const model = openModel(file.path, inferred ? { ...options, inputs: specsFromFiles(files, arrays) } : options);
  await loaded();
  const paths = matchFiles('input', model.inputs, files);
  const given = model.inputs.map((spec, i): [string, NdArray] => [
    spec.name,
    convertForModel(arrays.get(paths[i]) as NpyArray, spec, paths[i]),
  ]);
  const results = model.run(Object.fromEntries(given));
  const outputs = model.outputs.map(({ name, dtype }) => {
    const array = results[name].intoArray();
    return { name, dtype, shape: array.shape, npy: encodeNpy({ ...array, dtype }) };
  });
  return { inputs: model.inputs, outputs };
}
