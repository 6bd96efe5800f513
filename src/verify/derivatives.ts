// The two tests that an assimilation group would write. The Fortran caller gives y, dy = J dx and Jᵀ dy at each point.
import type { ModuleSpec } from '../fortran/spec.js';
import { differentiated, type Outcome } from './caller.js';
import { seededInputs } from './inputs.js';
import { type Values, zeros } from './values.js';

/** `kink`: the test fails at the inputs and passes near them. `unresolved`: rounding hides the answer. */
export type Slope = 'right' | 'kink' | 'unresolved' | 'wrong';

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
type Evaluate = (points: readonly (readonly Values[])[]) => Promise<Outcome[]>;

const LIMITS = {
  float32: { steps: 5, epsilon: 2 ** -23, taylor: 1e-2, dotProduct: 1e-4 },
  float64: { steps: 8, epsilon: Number.EPSILON, taylor: 1e-5, dotProduct: 1e-12 },
};
/** How far the second point is from the first, relative to each value. */
const NEARBY = 0.05;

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

/** Sums of magnitudes, in which the few rows that cross a kink count for little. */
function taylorAt(step: number, y: Values, dy: Values, moved: Values): { error: number; size: number } {
  const change = (at: number): number => (read(moved, at) - read(y, at)) / step;
  const size = Math.max(
    total(y, (at) => Math.abs(change(at))),
    total(y, (at) => Math.abs(read(dy, at))),
  );
  return {
    error: relative(
      total(y, (at) => Math.abs(change(at) - read(dy, at))),
      size,
    ),
    size,
  };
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
  const steps = Array.from({ length: limits.steps }, (_, i) => Number(`1e-${i + 1}`));
  const places = sources.map((source) => spec.inputs.indexOf(source));
  const along = (start: readonly Values[], step: number, way: readonly Values[]): Values[] =>
    start.map((x, i) =>
      places.includes(i) ? mapped(x, (at) => read(x, at) + step * read(way[places.indexOf(i)], at)) : x,
    );

  async function testAt(point: readonly Values[]): Promise<{ dotError: number; taylor: TaylorTest[] } | string> {
    const dx = places.map((place) => directionFor(point[place], seed + 3 * place + 1));
    const [centre, ...moved] = await evaluate(
      [point, ...steps.map((step) => along(point, step, dx))].map((x) => [...x, ...dx]),
    );
    if (typeof centre === 'string') return centre;
    const dy = centre.slice(spec.outputs.length, -sources.length);
    const [forwards, backwards] = [dot(dy, dy), dot(dx, centre.slice(-sources.length))];
    const taylor = results.map((result, r): TaylorTest => {
      const place = spec.outputs.indexOf(result);
      const y = centre[place];
      const rows = moved.map((outcome, s) =>
        typeof outcome === 'string' ? { error: Number.NaN, size: 0 } : taylorAt(steps[s], y, dy[r], outcome[place]),
      );
      const rounding = limits.epsilon * total(y, (at) => Math.abs(read(y, at)));
      const isClear = ({ error, size }: (typeof rows)[number], s: number) =>
        !(error <= (2 * rounding) / (steps[s] * size));
      const isFault = rows.slice(0, limits.steps - 2).every(isClear);
      const slope = rows.some(({ error }) => error <= limits.taylor) ? 'right' : isFault ? 'wrong' : 'unresolved';
      return { output: result.name, errors: rows.map(({ error }) => error), slope };
    });
    return { dotError: relative(Math.abs(forwards - backwards), Math.max(forwards, Math.abs(backwards))), taylor };
  }

  const here = await testAt(inputs);
  if (typeof here === 'string') return { passed: false, failure: here, precision, dotProduct: null, steps, taylor: [] };
  // A fault is everywhere, and a kink is not.
  const nudges = places.map((place) => nudgeFor(inputs[place], seed + 3 * place + 3));
  const near = here.taylor.some(({ slope }) => slope === 'wrong') ? await testAt(along(inputs, NEARBY, nudges)) : here;
  const second = typeof near === 'string' ? here : near;
  const taylor = here.taylor.map(
    (test, r): TaylorTest =>
      test.slope === 'wrong' && second.taylor[r].slope === 'right' ? { ...test, slope: 'kink' } : test,
  );
  const error = Number.isNaN(here.dotError) ? second.dotError : here.dotError;
  const dotProduct = { error, passed: error <= limits.dotProduct };
  const passed = dotProduct.passed && taylor.every(({ slope }) => slope !== 'wrong');
  return { passed, failure: null, precision, dotProduct, steps, taylor };
}
