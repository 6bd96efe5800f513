/** Runs compiled plans on the engine, and compares their results with a reference. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { programsOf } from '../../src/compiler/compile.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { Evaluator } from '../../src/compiler/graph/evaluate.js';
import { makeTensor } from '../../src/compiler/graph/tensors.js';
import { openOnnx } from '../../src/compiler/import/onnx/model.js';
import { openFrozenGraph } from '../../src/compiler/import/tensorflow/frozen-graph.js';
import { openSavedModel } from '../../src/compiler/import/tensorflow/saved-model.js';
import { openExported } from '../../src/compiler/import/torch/exported/model.js';
import { loadModel } from '../../src/index.js';
import { runJobs } from '../engine/engine.js';
import { ARRAY_TYPES } from '../engine/tensors.js';

export const FIXTURES = join(import.meta.dirname, '../fixtures/compiler');

/** A fixture: its model, and its `inputs` and `outputs` by name, each `{dtype, shape, values}`. */
export function readCase(name, root = FIXTURES) {
  const stored = JSON.parse(readFileSync(join(root, name, 'case.json'), 'utf8'));
  const format = { model: 'saved-model', 'model.pb': 'frozen-graph', 'model.onnx': 'onnx' }[stored.model];
  return { ...stored, format, path: join(root, name, stored.model) };
}

const OPENERS = {
  onnx: openOnnx,
  'saved-model': openSavedModel,
  'exported-program': openExported,
  'frozen-graph': openFrozenGraph,
};

/** The steps of `predict`, for a format that needs no runtime. */
export function compileToProgram(format, path, selection = {}, options = {}) {
  return programsOf(OPENERS[format](path, selection), options)[0];
}

/** The graph's outputs by name, from its reference evaluator. */
export function evaluateGraph(graph, inputs) {
  const given = graph.inputs.map((x) => [x, makeTensor(x.dtype, inputs[x.name].shape, inputs[x.name].values)]);
  const evaluator = new Evaluator(new Map(given));
  const named = graph.outputs.map(({ name, node }) => {
    const { dtype, shape, elements } = evaluator.valueOf(node);
    return [name, { dtype, shape, values: [...elements] }];
  });
  return Object.fromEntries(named);
}

export const reals = (shape, values) => ({ dtype: 'float32', shape, values });

export function typedArray({ dtype, values }) {
  return ARRAY_TYPES[dtype].from(values, dtype === 'int64' ? BigInt : Number);
}

/** Runs each `{program, inputs}`, and gives `{outputs}` by name or `{error}`. A later entry needs its plan's `predict` too. */
export function runPrograms(runs) {
  const jobs = runs.map(({ program, predict = program, inputs }) => ({
    plan: encodePlan(...new Set([predict, program])),
    entry: program.name,
    calls: [
      { inputs: program.inputs.map(({ name }) => ({ shape: inputs[name].shape, data: typedArray(inputs[name]) })) },
    ],
  }));
  return runJobs(jobs).map((answer, at) => {
    const { error, outputs } = answer.calls?.[0] ?? answer;
    if (error) return { error };
    const named = outputs.map(({ dtype, shape, data }, index) => [
      runs[at].program.outputs[index].name,
      { dtype, shape, values: Array.from(data, Number) },
    ]);
    return { outputs: Object.fromEntries(named) };
  });
}

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));

/** Runs a .tbm file through the library, as a user's program would, and gives `{outputs}` by name. */
export function runPlanFile(path, inputs) {
  const model = loadModel(path);
  const tensors = model.run(mapValues(inputs, (input) => ({ ...input, data: typedArray(input) })));
  model.close();
  const outputs = mapValues(tensors, (tensor) => {
    const { dtype, shape, data } = tensor.intoArray();
    return { dtype, shape, values: Array.from(data, Number) };
  });
  return { outputs };
}

export function runProgram(program, inputs) {
  return runPrograms([{ program, inputs }])[0];
}

const TOLERANCES = { float32: 2e-5, float64: 1e-12 };

function differenceIn(got, expected, tolerance = TOLERANCES[expected.dtype]) {
  const [own, wanted] = [got, expected].map((tensor) => tensor && `${tensor.dtype} [${tensor.shape}]`);
  if (own !== wanted) return `is ${own}, not ${wanted}`;
  const largest = expected.values.filter(Number.isFinite).reduce((most, value) => Math.max(most, Math.abs(value)), 0.1);
  const allowed = expected.dtype in TOLERANCES ? tolerance * largest : 0;
  const at = expected.values.findIndex(
    (value, index) => !Object.is(value, got.values[index]) && !(Math.abs(value - got.values[index]) <= allowed),
  );
  return at < 0 ? undefined : `[${at}] is ${got.values[at]}, not ${expected.values[at]}`;
}

/** What is wrong with a result, as a list of sentences. The tolerance is relative to each tensor's largest value. */
export function differences(result, expected, tolerance) {
  if (result.error) return [result.error];
  return Object.entries(expected).flatMap(([name, tensor]) => {
    const difference = differenceIn(result.outputs[name], tensor, tolerance);
    return difference ? [`${name} ${difference}`] : [];
  });
}

/** One row of each tensor, as a batch of 1. `axisOf` gives the batch's axis by the tensor's name. */
export function rowsOf(tensors, row, axisOf = (_) => 0) {
  const pick = ({ dtype, shape, values }, axis) => {
    const inner = shape.slice(axis + 1).reduce((a, b) => a * b, 1);
    const own = values.filter((_, at) => Math.floor(at / inner) % shape[axis] === row);
    return { dtype, shape: shape.with(axis, 1), values: own };
  };
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, pick(tensor, axisOf(name))]));
}
