/** Compiles the models that make.py saved of one operator, runs them on the engine, and judges each sample. */
import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deserialize } from 'node:v8';
import AdmZip from 'adm-zip';
import { programsOf } from '../../../src/compiler/compile.js';
import { encodePlan } from '../../../src/compiler/emit/tbm/encode.js';
import { openExported } from '../../../src/compiler/import/torch/exported/model.js';
import { ScriptModel } from '../../../src/compiler/import/torch/script/model.js';
import { TensorbridgeError } from '../../../src/errors.js';
import { runJobs } from '../../engine/engine.js';
import { ARRAY_TYPES } from '../../engine/tensors.js';

const decoded = ({ dtype, shape, bytes }) => ({
  dtype,
  shape,
  data: new ARRAY_TYPES[dtype](new Uint8Array(Buffer.from(bytes, 'base64')).buffer),
});

const TOLERANCES = { float32: 1e-5, float64: 1e-12 };

/** An element-wise result is judged by its own size, and any other by the largest of its tensor. */
function differenceIn(got, references, { label, isRandom, isElementwise }, inputs) {
  const [expected] = references;
  const [own, wanted] = [got, expected].map(({ dtype, shape }) => `${dtype} [${shape}]`);
  if (own !== wanted) return `${own} for ${wanted}`;
  if (isRandom) return undefined;
  const values = references.map((reference) => decoded(reference).data);
  const isRounded =
    expected.dtype === 'float64' && inputs.some(({ dtype }) => dtype === 'float32') && / out /.test(label);
  const tolerance = TOLERANCES[isRounded ? 'float32' : expected.dtype];
  const larger = (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most);
  const floor =
    isElementwise && !/complex|written/.test(label) ? 1e-2 : 4 * (tolerance ? values[0].reduce(larger, 1) : 0);
  const agrees = (a, b) =>
    a === b ||
    (tolerance && (Object.is(a, b) || (Number.isFinite(b) && Math.abs(a - b) <= tolerance * larger(floor, b))));
  // Whether infinite terms leave an infinity or NaN depends on the order of the work.
  const areLost = (a, b) =>
    tolerance && !isElementwise && !Number.isFinite(a) && !Number.isFinite(b) && Number.isNaN(a * b);
  const at = got.data.findIndex(
    (value, place) => !values.some((own) => agrees(value, own[place]) || areLost(value, own[place])),
  );
  if (at < 0) return undefined;
  const operands = inputs
    .map(decoded)
    .map(({ data }) => (data.length === got.data.length ? data[at] : `[${data.slice(0, 6)}]`));
  return `[${at}] is ${got.data[at]} for ${values[0][at]}, from ${operands.join(' ')}`;
}

/** A copy of a .pt2 file without the other samples' statements, of which a write that fails would spoil all outputs. */
function withOnly(path, { calls, firstInput }) {
  const zip = new AdmZip(path);
  const member = zip.getEntries().find(({ entryName }) => entryName.endsWith('models/model.json'));
  const document = JSON.parse(member.getData().toString());
  const { graph, signature } = document.graph_module;
  const namesIn = (part) => JSON.stringify(part).match(/"(name|as_name)":"\w+"}/g) ?? [];
  const given = graph.inputs.filter((_, at) => signature.input_specs[at].user_input);
  const foreign = new Set(namesIn(given.toSpliced(firstInput, calls[0].inputs.length)));
  const isForeign = (part) => namesIn(part).some((name) => foreign.has(name));
  graph.nodes = graph.nodes.filter(({ inputs, outputs }) => {
    if (!isForeign(inputs)) return true;
    for (const name of namesIn(outputs)) foreign.add(name);
    return false;
  });
  graph.outputs = graph.outputs.map((output) => (isForeign(output) ? { as_none: true } : output));
  member.setData(JSON.stringify(document));
  const copy = join(tmpdir(), `sample-${process.pid}.pt2`);
  zip.writeZip(copy);
  return copy;
}

function planOf({ folder, file, route, cases }, samples) {
  const isPart = samples.length < cases.length && route !== 'traced';
  const path = isPart ? withOnly(join(folder, file), samples[0]) : join(folder, file);
  const selection = { outputs: samples.flatMap(({ names }) => names) };
  const read = route === 'traced' && deserialize(readFileSync(`${path}.graph`));
  if (read.unread) throw new TensorbridgeError(read.unread);
  const model = read ? new ScriptModel(path, read, selection) : openExported(path, selection);
  return encodePlan(...programsOf(model, { keepDropout: true }));
}

/** The samples of a model share a plan, unless one of them is refused. */
function compiled(model, samples) {
  try {
    return [{ model, samples, plan: planOf(model, samples) }];
  } catch (error) {
    if (samples.length > 1) return samples.flatMap((sample) => compiled(model, [sample]));
    samples[0][error instanceof TensorbridgeError ? 'refusal' : 'wrong'] =
      error instanceof TensorbridgeError ? error.message : error.stack;
    return [];
  }
}

/** For each call of a plan, the samples that it tries, and their values. One on which PyTorch raises has a call to itself. */
function callsOf(samples) {
  // What becomes of a complex infinity or NaN differs from one of PyTorch's kernels to another.
  const isDefined = ({ label, calls }) => !label.includes('complex') || !calls[1].inputs.some(isWild);
  const extreme = samples
    .filter((sample) => sample.calls[1] && isDefined(sample))
    .map((sample) => [sample, sample.calls[1]]);
  return [
    new Map(samples.map((sample) => [sample, sample.calls[0]])),
    new Map(extreme.filter(([, { outputs }]) => outputs)),
    ...extreme.filter(([, { raises }]) => raises).map((own) => new Map([own])),
  ].filter((call) => call.size > 0);
}

const hasTies = ([x]) => new Set(decoded(x).data).size < decoded(x).data.length;
const isWild = (x) => decoded(x).data.some((value) => !(Math.abs(Number(value)) < 1e19));
const always = () => true;

/** Where we may differ, mostly as PyTorch's own result is a matter of chance: the operator and sample, the fault, and a test of the inputs. */
const EXCUSED = [
  // Which of equal entries is named, and the signs of singular vectors.
  [/^(kthvalue|(nan)?median|topk|sort) /, /output 1 \[/, hasTies],
  [/^(linalg\.)?svd /, /output [02] \[/, always],
  [/^linalg\.eigh /, /output 1 \[/, always],
  // Padding times an infinite weight, and how far a huge value spreads through a sum or a factorisation.
  [/conv/, /NaN/, ([, weight]) => weight && isWild(weight)],
  [
    /^(fft|linalg|qr|svd|pinv|cholesky_|masked\.(sum|mean|norm))/,
    /output|failed to converge.*ill-cond/,
    (inputs) => inputs.some(isWild),
  ],
  // The factor of a matrix that has none, and a negative tolerance.
  [/^linalg\.(cholesky_ex|matrix_rank.*rtol)/, /extreme.*output 0/, always],
  // Searching what is no longer sorted, a number that does not fit its type, and a place that is none.
  [/^(bucketize|searchsorted) /, /extreme/, always],
  [/^l(in|og)space/, /extreme/, (inputs) => inputs.length > 0],
  [/grid_sample/, /extreme/, ([, grid]) => isWild(grid)],
  // Which entry takes the slope of a window that is all -inf.
  [/^max_pool2d_with_indices_backward/, /extreme.*from -Infinity/, always],
  // TorchScript is always run in evaluation mode.
  [/(batch_norm\w* traced .*True|instance_norm traced .*running_mean)/, /output/, always],
  // PyTorch drops a NaN, and lets differences of int8 wrap round before it makes them real.
  [/^cdist .* inf,/, /is NaN/, (inputs) => inputs.some(isWild)],
  [/^gradient |trap/, /output/, (inputs) => /int8/.test(inputs[0].dtype) || inputs.slice(1).some(isWild)],
];

function faultIn(answer, sample, { inputs, outputs, exact, raises }, first) {
  if (raises) return answer.error ? undefined : `carries on where PyTorch says ${raises}`;
  if (sample.route === 'free' && /cannot take inputs with/.test(answer.error)) {
    sample.refusal = answer.error;
    return undefined;
  }
  if (answer.error) return `fails with ${answer.error}`;
  const differences = outputs.map((expected, at) => {
    const references = [expected, exact?.[at]].filter((own) => `${own?.shape}` === `${expected.shape}`);
    const difference = differenceIn(answer.outputs[first + at], references, sample, inputs);
    return difference && `output ${at} ${difference}`;
  });
  return differences.find(Boolean);
}

function judge(plans) {
  const jobs = plans.map(({ model, samples, plan }) => ({
    plan,
    calls: callsOf(samples).map((call) => ({
      inputs: model.cases.flatMap((sample) => (call.get(sample) ?? sample.calls[0]).inputs.map(decoded)),
    })),
  }));
  for (const [at, answers] of runJobs(jobs).entries()) {
    const { model, samples } = plans[at];
    const names = samples.flatMap((sample) => sample.names);
    const faults = callsOf(samples).flatMap((call, place) =>
      [...call].map(([sample, values]) => {
        const fault = faultIn(answers.calls?.[place] ?? answers, sample, values, names.indexOf(sample.names[0]));
        const text = fault && (place > 0 ? `on extreme values ${fault}` : fault);
        const isExcused = ([which, what, holds]) =>
          which.test(`${sample.name} ${sample.route} ${sample.label}`) && what.test(text) && holds(values.inputs);
        return [sample, text && EXCUSED.some(isExcused) ? undefined : text];
      }),
    );
    if (samples.length > 1 && faults.some(([, fault]) => fault?.includes('fails with'))) {
      judge(samples.flatMap((sample) => compiled(model, [sample])));
    } else for (const [sample, fault] of faults) sample.wrong ??= fault;
  }
}

/** Each sample has a `label` and a `route`, and a `refusal` or what is `wrong`, unless it matches. */
export function samplesOf(folder, name) {
  const { isElementwise, models } = JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'));
  for (const model of models) {
    let [count, firstInput] = [0, 0];
    model.folder = folder;
    for (const sample of model.cases) {
      const names = sample.calls[0].outputs.map(() => `output_${count++}`);
      Object.assign(sample, { name, names, isElementwise, route: model.route, firstInput });
      firstInput += sample.calls[0].inputs.length;
    }
  }
  judge(models.flatMap((model) => compiled(model, model.cases)));
  return models.flatMap(({ cases }) => cases);
}
