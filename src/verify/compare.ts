// Compares two arrays, and recognises the usual reasons why they differ.
import { elementCount } from '../ffi/arrays.js';
import type { NpyArray } from '../npy/read.js';
import { otherOrders, partsOf, sameShape, subscriptsOf, transposition, type Values } from '../npy/values.js';

export interface Worst {
  /** In Python's order, from 0. */
  readonly index: number[];
  readonly got: string;
  readonly expected: string;
}

export interface Difference {
  readonly matches: boolean;
  /** Relative to the largest finite expected value. Infinite for a NaN, or for shapes that differ. */
  readonly error: number;
  readonly worst: Worst | null;
}

/** bfloat16 keeps under three digits, and a deep network adds up its errors. */
export const BFLOAT16_TOLERANCE = 0.05;

export function defaultTolerance(tensors: readonly (Pick<NpyArray, 'dtype' | 'isHalf'> | undefined)[]): number {
  if (tensors.some((tensor) => tensor?.isHalf)) return 1e-3;
  return tensors.some((tensor) => tensor?.dtype === 'float32' || tensor?.dtype === 'complex64') ? 1e-4 : 1e-10;
}

type Scalar = number | bigint;

function isExact({ dtype }: Values): boolean {
  return !/^(float|complex)/.test(dtype);
}

export function scaleOf({ data }: Values): number {
  let largest = 0;
  for (const value of data) {
    if (Number.isFinite(Number(value))) largest = Math.max(largest, Math.abs(Number(value)));
  }
  return largest || 1;
}

function distance(got: Scalar, expected: Scalar): number {
  if (got === expected) return 0;
  const difference =
    typeof got === 'bigint' && typeof expected === 'bigint' ? Number(got - expected) : Number(got) - Number(expected);
  return Number.isNaN(difference) ? Infinity : Math.abs(difference);
}

function allowance(got: Values, expected: Values, tolerance: number): number {
  return isExact(got) ? 0 : Math.min(tolerance * scaleOf(expected), Number.MAX_VALUE);
}

function elementText(values: Values, position: number): string {
  const single = values.dtype === 'float32' || values.dtype === 'complex64';
  const text = (value: Scalar): string => `${single ? Number(Number(value).toPrecision(8)) : value}`;
  const parts = partsOf(values);
  const numbers = Array.from({ length: parts }, (_, part) => text(values.data[position * parts + part]));
  return parts === 1 ? numbers[0] : `(${numbers.join(', ')})`;
}

/** A NaN matches nothing, not even a NaN. Integers must be equal. The tolerance is relative to `whole`. */
export function compare(got: Values, expected: Values, tolerance: number, whole: Values = expected): Difference {
  if (!sameShape(got.shape, expected.shape) || got.data.length !== expected.data.length) {
    return { matches: false, error: Infinity, worst: null };
  }
  let [largest, at] = [0, -1];
  for (let i = 0; i < got.data.length; i++) {
    const found = distance(got.data[i], expected.data[i]);
    if (found > largest) [largest, at] = [found, Math.floor(i / partsOf(got))];
  }
  return {
    matches: largest <= allowance(got, whole, tolerance),
    error: largest / scaleOf(whole),
    worst:
      at < 0
        ? null
        : { index: subscriptsOf(at, got.shape), got: elementText(got, at), expected: elementText(expected, at) },
  };
}

/** Says how the two arrays are the same numbers with their axes in another order, if they are. */
export function findTransposition(got: Values, expected: Values, tolerance: number): string | undefined {
  if (got.data.length !== expected.data.length || partsOf(got) !== partsOf(expected)) return undefined;
  const [allowed, parts] = [allowance(got, expected, tolerance), partsOf(got)];
  const turnsInto = (source: Values, order: readonly number[], target: Values): boolean => {
    const { from } = transposition(source.shape, order);
    for (let i = 0; i < target.data.length; i++) {
      if (distance(source.data[from(Math.floor(i / parts)) * parts + (i % parts)], target.data[i]) > allowed)
        return false;
    }
    return elementCount(target.shape) > 0;
  };
  const orders = otherOrders(got.shape.length).filter((order) => turnsInto(got, order, expected));
  const exact = orders.find((order) => sameShape(transposition(got.shape, order).shape, expected.shape));
  if (exact) return `the axes are transposed: the output matches after transpose(${exact.join(', ')})`;
  if (turnsInto(got, [...got.shape.keys()], expected)) return 'the numbers match, and only the shapes differ';
  if (orders.length || otherOrders(expected.shape.length).some((order) => turnsInto(expected, order, got))) {
    return 'the axes are transposed in memory: one side was reshaped where it should have been transposed';
  }
  return undefined;
}
