// The two tests that an assimilation group would write. The Fortran caller gives y, dy = J dx and Jᵀ dy at each point.
import type { ModuleSpec } from '../fortran/spec.js';
import { type Values, zeros } from '../npy/values.js';
import { type Call, differentiated, type Outcome } from './caller.js';
import { seededInputs } from './inputs.js';
import { type Slope, slopeOfAll, testRows } from './taylor.js';

interface TaylorTest {
  readonly output: string;
  /** For each step h, how far f(x + h dx) - f(x) is from h J dx, relative to the larger. */
  readonly errors: readonly number[];
  readonly slope: Slope;
}

export interface DerivativeTests {
  readonly passed: boolean;
  /** Why the tests could not run. */
  readonly failure: string | null;
  readonly precision: 'float32' | 'float64';
  /** How far ⟨J dx, J dx⟩ is from ⟨dx, Jᵀ J dx⟩, relative to the larger. */
  readonly dotProduct: { readonly error: number; readonly passed: boolean } | null;
  readonly steps: readonly number[];
  readonly taylor: readonly TaylorTest[];
}

/** Each point is the inputs, and then a tangent for each that is differentiated. */
type Evaluate = (points: readonly Call[]) => Promise<Outcome[]>;

const STEPS = [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8];
const LIMITS = {
  float32: { steps: STEPS.slice(0, 5), epsilon: 2 ** -23, enough: 1e-2, dotProduct: 1e-4 },
  float64: { steps: STEPS, epsilon: Number.EPSILON, enough: 1e-5, dotProduct: 1e-12 },
};
/** How far the points of further tests are from the first, relative to each value. */
const NEARBY = [0.05, 0.02, 0.01, 0.03];

function mapped(like: Values, value: (at: number) => number): Values {
  const result = zeros(like.dtype, like.shape);
  for (let at = 0; at < result.data.length; at++) result.data[at] = value(at);
  return result;
}

function total({ data }: Values, term: (at: number) => number): number {
  let sum = 0;
  for (let at = 0; at < data.length; at++) sum += term(at);
  return sum;
}

const read = ({ data }: Values, at: number): number => data[at] as number;
const relative = (difference: number, size: number): number => (difference === 0 ? 0 : difference / size);

/** Positive values, each of its own element's size: a pressure and a humidity must both feel the step. */
function nudgeFor(input: Values, seed: number): Values {
  const [random] = seededInputs([{ name: 'nudge', ...input }], seed, 1);
  const usual = total(input, (at) => Math.abs(read(input, at))) / input.data.length || 1;
  return mapped(input, (at) => read(random, at) * (Math.abs(read(input, at)) || usual));
}

function directionFor(input: Values, seed: number): Values {
  const [nudge, [signs]] = [
    nudgeFor(input, seed),
    seededInputs([{ name: 'signs', dtype: 'bool', shape: input.shape }], seed + 1, 1),
  ];
  return mapped(input, (at) => read(nudge, at) * (signs.data[at] ? 1 : -1));
}

function dot(first: readonly Values[], second: readonly Values[]): number {
  return first.reduce((sum, values, i) => sum + total(values, (at) => read(values, at) * read(second[i], at)), 0);
}

export async function testDerivatives(
  spec: ModuleSpec,
  inputs: readonly Values[],
  seed: number,
  evaluate: Evaluate,
): Promise<DerivativeTests> {
  const { sources, results } = differentiated(spec);
  const single = [...sources, ...results].some(({ dtype }) => dtype === 'float32');
  const precision = single ? 'float32' : 'float64';
  const limits = LIMITS[precision];
  const { steps } = limits;
  const places = sources.map((source) => spec.inputs.indexOf(source));
  const along = (start: readonly Values[], step: number, way: readonly Values[]): Values[] =>
    start.map((x, i) =>
      places.includes(i) ? mapped(x, (at) => read(x, at) + step * read(way[places.indexOf(i)], at)) : x,
    );

  async function testAt(point: readonly Values[]) {
    const dx = places.map((place) => directionFor(point[place], seed + 3 * place + 1));
    const [centre, ...moved] = await evaluate(
      [point, ...steps.map((step) => along(point, step, dx))].map((x) => ({ inputs: [...x, ...dx] })),
    );
    if (typeof centre === 'string') return centre;
    const dy = centre.slice(spec.outputs.length, -sources.length);
    const [forwards, backwards] = [dot(dy, dy), dot(dx, centre.slice(-sources.length))];
    const taylor = results.map((result, r) => {
      const place = spec.outputs.indexOf(result);
      const values = moved.map((outcome) => (typeof outcome === 'string' ? undefined : outcome[place]));
      return testRows(centre[place], dy[r], values, result.batchAxis ?? 0, limits);
    });
    return { dotError: relative(Math.abs(forwards - backwards), Math.max(forwards, Math.abs(backwards))), taylor };
  }

  const here = await testAt(inputs);
  if (typeof here === 'string') return { passed: false, failure: here, precision, dotProduct: null, steps, taylor: [] };
  // A row's fault is there at every point nearby, and a kink is not.
  let [error, slopes] = [here.dotError, here.taylor.map((test) => test.slopes)];
  for (const [n, distance] of NEARBY.entries()) {
    if (!slopes.flat().includes('wrong')) break;
    const nudges = places.map((place) => nudgeFor(inputs[place], seed + 3 * place + 3 + 1000 * n));
    const near = await testAt(along(inputs, distance, nudges));
    if (typeof near === 'string') continue;
    if (Number.isNaN(error)) error = near.dotError;
    const again = (found: Slope): Slope => (found === 'right' ? 'kink' : found);
    slopes = slopes.map((rows, r) =>
      rows.map((slope, row) => (slope === 'wrong' ? again(near.taylor[r].slopes[row] ?? slope) : slope)),
    );
  }
  const taylor = results.map(({ name }, r) => ({
    output: name,
    errors: here.taylor[r].errors,
    slope: slopeOfAll(slopes[r]),
  }));
  const dotProduct = { error, passed: error <= limits.dotProduct };
  const passed = dotProduct.passed && taylor.every(({ slope }) => slope !== 'wrong');
  return { passed, failure: null, precision, dotProduct, steps, taylor };
}
