/** Element-wise functions with parameters. At a kink, each takes the branch whose slope PyTorch gives. */
import {
  call,
  type Formula,
  less,
  minus,
  not,
  over,
  plus,
  type Term,
  times,
  where,
  X,
  Y,
} from '../vocabulary/formula.js';

const isPositive = less(0, X);
const scaled = (term: Formula, by: number): Formula => (by === 1 ? term : times(term, by));

export function leakyRelu(slope: Term): Formula {
  return where(isPositive, X, times(X, slope));
}

/** `scale * alpha * (exp(x / width) - 1)` below 0, and `scale * x` above. */
export function elu(alpha: number, scale = 1, width = 1): Formula {
  return where(isPositive, scaled(X, scale), scaled(call('expm1', scaled(X, 1 / width)), alpha * scale));
}

export const SELU = { alpha: 1.6732632423543772, scale: 1.0507009873554805 } as const;

export function hardSigmoid(slope: number, offset: number): Formula {
  return call('hardTanh', plus(times(X, slope), offset), 0, 1);
}

export function thresholdedRelu(threshold: number): Formula {
  return where(call('lessOrEqual', X, threshold), 0, X);
}

export function shrink(threshold: number, bias: number): Formula {
  return where(call('lessOrEqual', call('abs', X), threshold), 0, minus(X, times(call('sign', X), bias)));
}

export function swish(slope: number): Formula {
  return slope === 1 ? call('silu', X) : times(X, call('sigmoid', times(X, slope)));
}

export const BINARY = {
  divideOrZero: where(not(Y), 0, over(X, Y)),
  multiplyOrZero: where(not(Y), 0, times(X, Y)),
  squaredDifference: call('square', minus(X, Y)),
  timesLog: where(not(X), 0, times(X, call('log', Y))),
} satisfies Record<string, Formula>;
