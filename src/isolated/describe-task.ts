import { messageOf, TensorbridgeError } from '../errors.js';
import { allocate, type NdArray } from '../ffi/arrays.js';
import { type LoadOptions, type Model, openModel } from '../ffi/model.js';
import type { FoundSpec } from '../signature/types.js';

export type Description = Pick<Model, 'inputs' | 'outputs' | 'signature' | 'signatures' | 'stochastic'>;

/** Pairs of values for the free extents. The larger ones serve models that convolve or pool along them. */
const TRIALS = [
  [2, 3],
  [32, 64],
];

function trialInput({ dtype, shape }: FoundSpec, free: number): NdArray {
  const array = allocate(dtype, shape?.map((extent) => (typeof extent === 'number' ? extent : free)) ?? []);
  const { data } = array;
  // Varied values, so that an extent which depends on the data is unlikely to look fixed.
  if (data instanceof Float32Array || data instanceof Float64Array) {
    for (let i = 0; i < data.length; i++) data[i] = Math.sin(free * (i + 1));
  }
  return array;
}

function trialShapes(model: Model, free: number): number[][] {
  const results = model.run(Object.fromEntries(model.inputs.map((spec) => [spec.name, trialInput(spec, free)])));
  return model.outputs.map(({ name }) => results[name].shape);
}

/** Runs the model to find the ranks that its file does not give. An extent that changes between runs is free. */
function withTrialShapes(model: Model): FoundSpec[] {
  let failure: unknown;
  for (const trial of TRIALS) {
    try {
      const [first, second] = trial.map((free) => trialShapes(model, free));
      return model.outputs.map((spec, i) => ({
        ...spec,
        shape: spec.shape ?? first[i].map((extent, axis) => (extent === second[i][axis] ? extent : null)),
      }));
    } catch (error) {
      failure ??= error;
    }
  }
  throw new TensorbridgeError(`a trial run to find the outputs' shapes failed; check --input. ${messageOf(failure)}`);
}

export function describeInProcess({ path, options }: { path: string; options: LoadOptions }): Description {
  const model = openModel(path, options);
  try {
    const { inputs, signature, signatures, stochastic } = model;
    const needsTrial = model.outputs.some(({ shape }) => !shape) && inputs.every(({ shape }) => shape);
    return { inputs, outputs: needsTrial ? withTrialShapes(model) : model.outputs, signature, signatures, stochastic };
  } finally {
    model.close();
  }
}
