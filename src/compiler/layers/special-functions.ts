/** Functions that parametrisations of clouds and of distributions use. They are worked out in float64. */

import type { Node } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { map } from '../graph/ops/elementwise.js';
import { call, type Formula, less, minus, not, over, plus, type Term, times, where, X } from '../vocabulary/formula.js';
import { range } from '../vocabulary/shapes.js';
import { isFloat } from '../vocabulary/types.js';

/** Stirling's series is good to 1e-15 from here on. */
const LARGE = 12;
const BERNOULLI_NUMBERS = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730];
const WINITZKI = 0.147;
const NEWTON_STEPS = 6;

const log = (x: Term): Formula => call('log', x);

/** Σ coefficient(k) B(2k) / z^(2k), from k = 1. */
function bernoulliSeries(z: Formula, coefficient: (k: number) => number): Formula {
  const step = over(1, times(z, z));
  return BERNOULLI_NUMBERS.reduceRight<Term>(
    (sum, number, at) => times(step, plus(sum, number * coefficient(at + 1))),
    0,
  ) as Formula;
}

/** A function of x from its values for large arguments, its recurrence, and its reflection about 1/2. */
function extended(
  large: (z: Formula) => Formula,
  drop: (small: Formula) => Formula,
  reflected: (value: Formula, angle: Formula) => Formula,
): Formula {
  const positive = where(less(X, 0), minus(1, X), X);
  const isSmall = less(positive, LARGE);
  const value = minus(large(where(isSmall, plus(positive, LARGE), positive)), where(isSmall, drop(positive), 0));
  return where(less(X, 0), reflected(value, times(Math.PI, minus(X, call('round', X)))), value);
}

const risingFrom = (x: Formula): Formula[] => range(0, LARGE).map((at) => plus(x, at));

const STIRLING = extended(
  (z) =>
    plus(
      plus(minus(times(minus(z, 0.5), log(z)), z), Math.log(2 * Math.PI) / 2),
      times(
        z,
        bernoulliSeries(z, (k) => 1 / (2 * k * (2 * k - 1))),
      ),
    ),
  (x) => log(risingFrom(x).reduce((a, b) => times(a, b))),
  (value, angle) => minus(log(over(Math.PI, call('abs', call('sin', angle)))), value),
);
const isRoot = call('or', call('equal', X, 1), call('equal', X, 2));
/** Taking away the rounding error at the roots leaves their slopes. */
const LOG_GAMMA = where(call('isInfinite', X), Infinity, minus(STIRLING, where(isRoot, call('detach', STIRLING), 0)));

const DIGAMMA = extended(
  (z) =>
    minus(
      minus(log(z), over(0.5, z)),
      bernoulliSeries(z, (k) => 1 / (2 * k)),
    ),
  (x) =>
    risingFrom(x)
      .map((term) => over(1, term))
      .reduce((a, b) => plus(a, b)),
  (value, angle) => where(not(angle), NaN, minus(value, over(Math.PI, call('tan', angle)))),
);

/** The y at which erf is `value`, given that and 1 - |value|, of which the smaller is the more exact. */
function inverseOfErf(value: Formula, rest: Formula): Formula {
  const sign = where(less(value, 0), -1, 1);
  // Winitzki's approximation starts Newton's method, whose steps then carry all the derivatives.
  const scaled = over(log(times(rest, minus(2, rest))), WINITZKI);
  const middle = plus(2 / (Math.PI * WINITZKI), times(scaled, WINITZKI / 2));
  const square = minus(call('sqrt', minus(times(middle, middle), scaled)), middle);
  const root = range(0, NEWTON_STEPS).reduce(
    (y) => {
      // In the tail, the steps solve for the logarithm, which is nearly straight.
      const [tail, growth] = [call('erfc', y), call('exp', times(times(y, y), 0.5))];
      const excess = where(
        less(rest, 0.5),
        times(log(over(rest, tail)), tail),
        minus(call('erf', y), times(sign, value)),
      );
      return minus(y, times(times(times(excess, growth), growth), Math.sqrt(Math.PI) / 2));
    },
    call('detach', call('sqrt', call('max', square, 0))),
  );
  return times(sign, where(not(rest), Infinity, root));
}

function inFloat64(formula: Formula): (call: { readonly x: Node }) => Node {
  return ({ x }) => cast(map(formula, [cast(x, 'float64')]), isFloat(x.dtype) ? x.dtype : 'float32');
}

export const logGamma = inFloat64(LOG_GAMMA);
export const digamma = inFloat64(DIGAMMA);
export const inverseErf = inFloat64(inverseOfErf(X, minus(1, call('abs', X))));
export const normalQuantile = inFloat64(
  times(inverseOfErf(minus(times(X, 2), 1), times(call('min', X, minus(1, X)), 2)), Math.SQRT2),
);
