/** Functions that parametrisations of clouds and of distributions use. They are worked out in float64. */

import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { map } from '../../../graph/ops/elementwise.js';
import {
  call,
  type Formula,
  less,
  minus,
  over,
  plus,
  type Term,
  times,
  where,
  X,
} from '../../../vocabulary/formula.js';
import { range } from '../../../vocabulary/shapes.js';
import { isFloat } from '../../../vocabulary/types.js';
import type { Args, Table } from './arguments.js';

/** Stirling's series is good to 1e-15 from here on. */
const LARGE = 12;
const BERNOULLI_NUMBERS = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730];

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
  return where(less(X, 0), reflected(value, times(Math.PI, minus(X, call('floor', X)))), value);
}

const risingFrom = (x: Formula): Formula[] => range(0, LARGE).map((at) => plus(x, at));

const LOG_GAMMA = extended(
  (z) =>
    plus(
      plus(minus(times(minus(z, 0.5), log(z)), z), Math.log(2 * Math.PI) / 2),
      times(
        z,
        bernoulliSeries(z, (k) => 1 / (2 * k * (2 * k - 1))),
      ),
    ),
  (x) => log(risingFrom(x).reduce((a, b) => times(a, b))),
  (value, angle) => minus(log(over(Math.PI, call('sin', angle))), value),
);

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
  (value, angle) => minus(value, over(times(Math.PI, call('cos', angle)), call('sin', angle))),
);

function inFloat64(formula: Formula): (args: Args) => Node {
  return ({ x }) => cast(map(formula, [cast(x, 'float64')]), isFloat(x.dtype) ? x.dtype : 'float32');
}

export const SPECIAL_FUNCTIONS: Table = {
  'lgamma special_gammaln': inFloat64(LOG_GAMMA),
  'digamma special_digamma special_psi': inFloat64(DIGAMMA),
};
