// What is done with a runtime, in a child process.
import type { PlainScript } from '../compiler/import/torch/script/format.js';
import { messageOf } from '../errors.js';
import { allocate, type NdArray } from '../ffi/arrays.js';
import { type LoadOptions, type Model, openModel } from '../ffi/model.js';
import { shim } from '../ffi/session.js';
import { type Handle, memoryAt } from '../ffi/shim.js';
import { convertForModel } from '../npy/convert.js';
import { matchFiles, type NamedPath, namedArrays } from '../npy/named-files.js';
import type { Values } from '../npy/values.js';
import type { FoundSpec, ModelFormat, ModelSelection } from '../signature/types.js';
import { FORMATS, type ModelFile } from './identify.js';

interface Order {
  readonly file: ModelFile;
  readonly options: LoadOptions;
}

export interface Description extends Pick<Model, 'inputs' | 'outputs' | 'signature' | 'signatures' | 'stochastic'> {
  /** Why an output's rank is still not known. */
  readonly doubt?: string;
  readonly script?: PlainScript;
}

/** Pairs of values for the free extents. The larger ones serve models that convolve or pool along them. */
const TRIALS = [
  [2, 3],
  [32, 64],
];

function trialInput({ dtype, shape }: FoundSpec, free: number): NdArray {
  const array = allocate(dtype, shape?.map((extent) => (typeof extent === 'number' ? extent : free)) ?? []);
  // Varied values, so that an extent which depends on the data is unlikely to look fixed.
  if (/^(float|complex)/.test(dtype))
    for (let i = 0; i < array.data.length; i++) array.data[i] = Math.sin(free * (i + 1));
  return array;
}

function trialShapes(model: Model, free: number): number[][] {
  const results = model.run(Object.fromEntries(model.inputs.map((spec) => [spec.name, trialInput(spec, free)])));
  return model.outputs.map(({ name }) => results[name].shape);
}

/** Runs the model to find the ranks that its file does not give. An extent that changes between runs is free. */
function tryOutputs(model: Model): Partial<Description> {
  let doubt: string | undefined;
  for (const trial of TRIALS) {
    try {
      const [first, second] = trial.map((free) => trialShapes(model, free));
      const found = first.map((shape, i) => shape.map((extent, axis) => (extent === second[i][axis] ? extent : null)));
      return { outputs: model.outputs.map((spec, i) => ({ ...spec, shape: spec.shape ?? found[i] })) };
    } catch (error) {
      doubt ??= `a trial run to find the outputs' shapes failed; check --input. ${messageOf(error)}`;
    }
  }
  return { doubt };
}

function plainScript(inputs: Model['inputs'], handle: Handle): PlainScript {
  const [json, first, size] = shim().call<[string, bigint, number]>('tb_internal_plain_graph', handle[0]);
  return { inputs, json, bytes: new Uint8Array(size ? memoryAt(first, size).slice(0) : []) };
}

function describe({ file, options }: Order): Description {
  const handle = new BigUint64Array(1);
  const model = openModel(file.path, options, handle);
  const { inputs, outputs, signature, signatures, stochastic } = model;
  const canRun = inputs.every(({ shape }) => shape);
  const tried = canRun && outputs.some(({ shape }) => !shape) ? tryOutputs(model) : {};
  const found = { inputs, outputs, signature, signatures, stochastic, ...tried };
  try {
    return canRun && file.format === 'torchscript' ? { ...found, script: plainScript(inputs, handle) } : found;
  } catch {
    return found; // LibTorch can run more than it can write out
  } finally {
    model.close();
  }
}

export function scriptInProcess({ path, selection }: { path: string; selection: ModelSelection }): PlainScript {
  const handle = new BigUint64Array(1);
  return plainScript(openModel(path, selection, handle).inputs, handle);
}

export interface RunResult {
  readonly inputs: readonly FoundSpec[];
  readonly outputs: readonly (Values & { readonly name: string })[];
}

export async function runInProcess(
  { file, options, paths }: Order & { readonly paths: readonly NamedPath[] },
  loaded?: () => Promise<void>,
): Promise<RunResult> {
  const files = paths.flatMap(namedArrays);
  const model = openModel(file.path, options);
  try {
    await loaded?.();
    const { inputs } = model;
    const given = matchFiles('input', inputs, files).map((own, i) => [
      inputs[i].name,
      convertForModel(own.read(), inputs[i], own.path),
    ]);
    const results = model.run(Object.fromEntries(given));
    return { inputs, outputs: model.outputs.map(({ name, dtype }) => ({ ...results[name].intoArray(), name, dtype })) };
  } finally {
    // The process is killed once it answers, and a runtime may have temporary files to remove.
    model.close();
  }
}

/** Loads the runtimes into one process, in this order. */
function versions(formats: readonly ModelFormat[]): string[] {
  return formats.map((format) => shim().call<[string]>('tb_internal_runtime_version', FORMATS.indexOf(format))[0]);
}

export const TASKS = { describe, run: runInProcess, script: scriptInProcess, versions } as const;
