/** Transforms of a free length, against their definition. */
import { expect, test } from 'vitest';
import { compileGraph } from '../../src/compiler/compile.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { withAssumptions } from '../../src/compiler/graph/assumptions.js';
import { zerosLike } from '../../src/compiler/graph/ops/broadcast.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { slice } from '../../src/compiler/graph/ops/slice.js';
import { eachPart } from '../../src/compiler/layers/complex.js';
import { fourierOnAxes } from '../../src/compiler/layers/fourier.js';
import { withSliceSet } from '../../src/compiler/layers/overwrite.js';
import { evaluateSize, multiply } from '../../src/compiler/vocabulary/size.js';
import { runOnDevice } from '../device/jobs.js';
import { runJobs } from '../engine/engine.js';
import { ARRAY_TYPES, seeded } from '../engine/tensors.js';

function programOf(x, build) {
  const [nodes, assumptions] = withAssumptions(() => build(x));
  return compileGraph({ inputs: [x], outputs: nodes.map((node, at) => ({ name: `y${at}`, node })), assumptions })[0];
}

/** Gives a signal's spectrum, and the signal again by way of all of that and of half of it. */
function roundTrips(dtype) {
  const forwards = { axes: [1], lengths: ['m'], isInverse: false, exponent: 0 };
  const back = { ...forwards, isInverse: true, exponent: 1 };
  const program = programOf(input('x', dtype, ['n', 'm']), (x) => {
    const [whole, half] = [undefined, 'result'].map((own) => fourierOnAxes({ re: x }, { ...forwards, half: own }));
    return [whole.re, whole.im, fourierOnAxes(whole, back).re, fourierOnAxes(half, { ...back, half: 'operand' })];
  });
  expect(program.rowExtent).toBe('n');
  return encodePlan(program);
}

function signals(dtype, rows, length) {
  const random = seeded(length);
  return { shape: [rows, length], data: ARRAY_TYPES[dtype].from({ length: rows * length }, () => random.next() - 0.5) };
}

/** One bin, by a sum that carries its rounding errors. */
function binOf(signal, bin, wave) {
  let [sum, lost] = [0, 0];
  for (const [at, value] of signal.entries()) {
    const turns = (at * bin) % signal.length;
    const term =
      value * wave((-2 * Math.PI * (2 * turns > signal.length ? turns - signal.length : turns)) / signal.length);
    const next = sum + (term - lost);
    [sum, lost] = [next, next - sum - (term - lost)];
  }
  return sum;
}

const relativeError = (got, wanted) =>
  Math.sqrt(wanted.reduce((sum, x, at) => sum + (got[at] - x) ** 2, 0) / wanted.reduce((sum, x) => sum + x ** 2, 0));

// The primes among them are shorter than their neighbours, and need more room.
const LENGTHS = [131_072, 100_003, 6000, 5998, 4096, 2187, 1009, 61 * 59, 360, 67, 49, 3, 2, 1];

function expectAccuracy(run, dtype, lengths) {
  const rounding = dtype === 'float32' ? 2 ** -23 : 2 ** -52;
  const calls = lengths.map((length) => ({ inputs: [signals(dtype, 1, length)] }));
  const [answer] = run([{ plan: roundTrips(dtype), calls }]);
  for (const [at, length] of lengths.entries()) {
    const [{ data }] = calls[at].inputs;
    const [re, im, ...again] = answer.calls[at].outputs.map((output) => output.data);
    const bins = Array.from({ length: 12 }, (_, own) => (own * 7919) % length);
    const wanted = [Math.cos, Math.sin].flatMap((wave) => bins.map((bin) => binOf(data, bin, wave)));
    const got = [re, im].flatMap((part) => bins.map((bin) => part[bin]));
    expect(relativeError(got, wanted), `length ${length}`).toBeLessThan(5 * rounding);
    for (const signal of again) expect(relativeError(signal, data), `length ${length}`).toBeLessThan(7 * rounding);
    expect(Math.abs(im[0])).toBe(0);
  }
  return answer.calls;
}

test.each(['float32', 'float64'])(
  'any length is within a few roundings in %s, and a shorter one needs no more memory',
  (dtype) => {
    const calls = expectAccuracy(runJobs, dtype, LENGTHS);
    for (const call of calls) expect(call).toMatchObject({ allocations: 0, workerBytes: calls[0].workerBytes });
    expect(calls[LENGTHS.indexOf(6000)].outputs[1].data[3000]).toBe(0);
  },
);

test(
  'a device is as accurate',
  { timeout: 240_000 },
  () => void expectAccuracy(runOnDevice, 'float32', [1009, 360, 134, 61, 2, 1]),
);

test.each([360, 181, 134])(
  "a row of %i has the same bits in any batch and on any threads, beside a row's NaN",
  (length) => {
    const { data } = signals('float32', 150, length);
    data[147 * length] = NaN;
    const calls = [150, 11, 3, 1].map((rows) => ({
      inputs: [{ shape: [rows, length], data: data.slice(-rows * length) }],
    }));
    const plan = roundTrips('float32');
    const results = runJobs([1, 3].map((threads) => ({ plan, calls, threads }))).flatMap((answer) => answer.calls);
    const [first, ...others] = results.map(({ outputs }) => outputs.map((output) => output.data.slice(-length)));
    for (const other of others) expect(other).toEqual(first);
    expect(results[0].outputs[3].data.filter(Number.isNaN)).toHaveLength(length);
  },
);

test('modes that are dropped or 0 are skipped on a free grid too', () => {
  const forwards = { axes: [1, 2], lengths: ['h', 'w'], isInverse: false, exponent: 0, half: 'result' };
  const program = programOf(input('x', 'float64', ['n', 'h', 'w']), (x) => {
    const kept = eachPart(fourierOnAxes({ re: x }, forwards), (part) =>
      withSliceSet(zerosLike(part), 2, 0, 1, slice(part, 2, 0, 2)),
    );
    return [fourierOnAxes(kept, { ...forwards, isInverse: true, exponent: 1, half: 'operand' })];
  });
  const spectra = program.steps.filter(({ kind }) => kind === 'fourier').slice(1);
  const pointsRead = ({ inputs }) => evaluateSize(multiply(...inputs[0].shape), (name) => (name === 'n' ? 1 : 100));
  expect(spectra.map(pointsRead)).toEqual([200, 200, 200]);
  const wave = (modes) =>
    Float64Array.from({ length: 30 }, (_, at) =>
      modes.reduce((sum, k) => sum + Math.cos((Math.PI * k * at) / 5), at - (at % 10)),
    );
  const [{ calls }] = runJobs([
    { plan: encodePlan(program), calls: [{ inputs: [{ shape: [1, 3, 10], data: wave([1, 3]) }] }] },
  ]);
  expect(relativeError(calls[0].outputs[0].data, wave([1]))).toBeLessThan(1e-14);
});
