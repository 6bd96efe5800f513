import type { NdArray } from '../ffi/arrays.js';
import type { ModelFile } from '../ffi/identify.js';
import { type LoadOptions, openModel } from '../ffi/model.js';
import { convertForModel } from '../npy/convert.js';
import { encodeNpy } from '../npy/encode.js';
import { type NpyArray, readNpy } from '../npy/read.js';
import { matchFiles, type NamedFile, specsFromFiles } from '../signature/named-files.js';
import type { FoundSpec, TensorSpec } from '../signature/types.js';

interface RunOrder {
  readonly model: ModelFile;
  readonly options: LoadOptions;
  readonly files: readonly NamedFile[];
}

export interface RunResult {
  readonly inputs: readonly FoundSpec[];
  readonly outputs: readonly (TensorSpec & { readonly npy: Uint8Array })[];
}

export async function runInProcess(
  { model: file, options, files }: RunOrder,
  loaded: () => Promise<void>,
): Promise<RunResult> {
  const arrays = new Map(files.map(({ path }) => [path, readNpy(path)]));
  const arrayAt = (path: string): NpyArray => arrays.get(path) as NpyArray;
  const inferred = file.format === 'torchscript' && !options.inputs;
  const model = openModel(file.path, inferred ? { ...options, inputs: specsFromFiles(files, arrayAt) } : options);
  try {
    await loaded();
    const paths = matchFiles('input', model.inputs, files);
    const given = model.inputs.map((spec, i): [string, NdArray] => [
      spec.name,
      convertForModel(arrayAt(paths[i]), spec, paths[i]),
    ]);
    const results = model.run(Object.fromEntries(given));
    const outputs = model.outputs.map(({ name, dtype }) => {
      const array = results[name].intoArray();
      return { name, dtype, shape: array.shape, npy: encodeNpy({ ...array, dtype }) };
    });
    return { inputs: model.inputs, outputs };
  } finally {
    // The process is killed once it answers, and a runtime may have temporary files to remove.
    model.close();
  }
}
