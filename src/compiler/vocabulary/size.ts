/** Whole numbers that may depend on a model's free extents. They are kept as polynomials, so equal ones look alike. */

export type SizeOperator = 'floorDivide' | 'min' | 'max';

/** A free extent's name, or an operation that a polynomial cannot express. */
export type Factor =
  string | { readonly operator: SizeOperator; readonly left: Size; readonly right: Size; readonly key: string };

export interface Monomial {
  readonly coefficient: number;
  readonly factors: readonly Factor[];
}

export interface Polynomial {
  readonly terms: readonly Monomial[];
  readonly key: string;
}

/** A string is the free extent of that name. */
export type Size = number | string | Polynomial;

const factorKey = (factor: Factor): string => (typeof factor === 'string' ? JSON.stringify(factor) : factor.key);
const productKey = (factors: readonly Factor[]): string => factors.map(factorKey).join('*');
const compareText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** Text that is equal for equal sizes. */
export function sizeKey(size: Size): string {
  return typeof size === 'object' ? size.key : JSON.stringify(size);
}

/** True if the two are equal whatever the free extents; false if they differ or it is not known. */
export function sameSize(a: Size, b: Size): boolean {
  return a === b || sizeKey(a) === sizeKey(b);
}

export function sameSizes(a: readonly Size[], b: readonly Size[]): boolean {
  return a.length === b.length && a.every((size, axis) => sameSize(size, b[axis]));
}

export function termsOf(size: Size): readonly Monomial[] {
  if (typeof size === 'object') return size.terms;
  if (typeof size === 'string') return [{ coefficient: 1, factors: [size] }];
  return size === 0 ? [] : [{ coefficient: size, factors: [] }];
}

function fromTerms(loose: readonly Monomial[]): Size {
  const merged = new Map<string, Monomial>();
  for (const term of loose) {
    const factors = term.factors.toSorted((a, b) => compareText(factorKey(a), factorKey(b)));
    const key = productKey(factors);
    merged.set(key, { coefficient: term.coefficient + (merged.get(key)?.coefficient ?? 0), factors });
  }
  const kept = [...merged].filter(([, term]) => term.coefficient !== 0).sort(([a], [b]) => compareText(b, a));
  if (kept.length === 0) return 0;
  const { coefficient, factors } = kept[0][1];
  if (kept.length === 1 && factors.length === 0) return coefficient;
  if (kept.length === 1 && coefficient === 1 && factors.length === 1 && typeof factors[0] === 'string') {
    return factors[0];
  }
  return {
    terms: kept.map(([, term]) => term),
    key: kept.map(([key, term]) => `${term.coefficient}*${key}`).join('+'),
  };
}

function opaque(operator: SizeOperator, left: Size, right: Size): Size {
  const key = `${operator}(${sizeKey(left)},${sizeKey(right)})`;
  return fromTerms([{ coefficient: 1, factors: [{ operator, left, right, key }] }]);
}

export function isFixed(size: Size): size is number {
  return typeof size === 'number';
}

export function add(...sizes: readonly Size[]): Size {
  if (sizes.every(isFixed)) return sizes.reduce((sum, size) => sum + size, 0);
  return fromTerms(sizes.flatMap(termsOf));
}

export function multiply(...sizes: readonly Size[]): Size {
  if (sizes.every(isFixed)) return sizes.reduce((product, size) => product * size, 1) + 0;
  const times = (a: Monomial, b: Monomial): Monomial => ({
    coefficient: a.coefficient * b.coefficient,
    factors: [...a.factors, ...b.factors],
  });
  return sizes.reduce<Size>(
    (product, size) => fromTerms(termsOf(product).flatMap((a) => termsOf(size).map((b) => times(a, b)))),
    1,
  );
}

export function subtract(a: Size, b: Size): Size {
  return add(a, multiply(-1, b));
}

function divideTerm(term: Monomial, divisor: Monomial): Monomial | undefined {
  if (term.coefficient % divisor.coefficient !== 0) return undefined;
  const factors = [...term.factors];
  for (const factor of divisor.factors) {
    const at = factors.findIndex((own) => factorKey(own) === factorKey(factor));
    if (at < 0) return undefined;
    factors.splice(at, 1);
  }
  return { coefficient: term.coefficient / divisor.coefficient, factors };
}

/** Rounds down. The divisor must be positive. */
export function floorDivide(a: Size, b: Size): Size {
  if (typeof a === 'number' && typeof b === 'number') return Math.floor(a / b) + 0;
  if (sameSize(a, b)) return 1;
  const [divisor, ...others] = termsOf(b);
  if (divisor === undefined || others.length > 0) return opaque('floorDivide', a, b);
  const whole = termsOf(a).flatMap((term) => divideTerm(term, divisor) ?? []);
  const rest = subtract(a, multiply(fromTerms(whole), b));
  if (rest === 0) return fromTerms(whole);
  if (typeof b !== 'number') return add(fromTerms(whole), opaque('floorDivide', rest, b));
  const carried = Math.floor((termsOf(rest).find((term) => term.factors.length === 0)?.coefficient ?? 0) / b);
  const left = subtract(rest, carried * b);
  return add(fromTerms(whole), carried, typeof left === 'number' ? 0 : opaque('floorDivide', left, b));
}

export function ceilDivide(a: Size, b: Size): Size {
  return floorDivide(add(a, b, -1), b);
}

/** True if `a >= b` follows from free extents being 0 or more. */
export function provablyAtLeast(a: Size, b: Size): boolean {
  const isNatural = (factor: Factor): boolean => {
    if (typeof factor === 'string') return true;
    const [left, right] = [provablyAtLeast(factor.left, 0), provablyAtLeast(factor.right, 0)];
    return factor.operator === 'max' ? left || right : left && right;
  };
  return termsOf(subtract(a, b)).every((term) => term.coefficient > 0 && term.factors.every(isNatural));
}

export function max(a: Size, b: Size): Size {
  if (provablyAtLeast(a, b)) return a;
  return provablyAtLeast(b, a) ? b : opaque('max', a, b);
}

export function min(a: Size, b: Size): Size {
  if (provablyAtLeast(a, b)) return b;
  return provablyAtLeast(b, a) ? a : opaque('min', a, b);
}

/** Stands in for a free extent where only a choice between equally correct plans depends on it. */
export const TYPICAL_EXTENT = 96;

export function evaluateSize(size: Size, extentOf: (name: string) => number): number {
  const valueOfFactor = (factor: Factor): number => {
    if (typeof factor === 'string') return extentOf(factor);
    const [left, right] = [evaluateSize(factor.left, extentOf), evaluateSize(factor.right, extentOf)];
    return factor.operator === 'floorDivide' ? Math.floor(left / right) : Math[factor.operator](left, right);
  };
  const valueOfTerm = (term: Monomial): number => term.factors.reduce((p, f) => p * valueOfFactor(f), term.coefficient);
  return termsOf(size).reduce((sum, term) => sum + valueOfTerm(term), 0);
}

const SIZE_OPERATIONS = { floorDivide, min, max };

/** The size with `replacement(name)` in the place of each free extent. */
export function substituteExtents(size: Size, replacement: (name: string) => Size): Size {
  const replaced = (factor: Factor): Size =>
    typeof factor === 'string'
      ? replacement(factor)
      : SIZE_OPERATIONS[factor.operator](
          substituteExtents(factor.left, replacement),
          substituteExtents(factor.right, replacement),
        );
  return add(...termsOf(size).map((term) => multiply(term.coefficient, ...term.factors.map(replaced))));
}

/** The names of the free extents that `size` depends on. */
export function extentsIn(size: Size): string[] {
  const namesIn = (factor: Factor): string[] =>
    typeof factor === 'string' ? [factor] : [...extentsIn(factor.left), ...extentsIn(factor.right)];
  return [...new Set(termsOf(size).flatMap((term) => term.factors.flatMap(namesIn)))];
}

/** For people: `32*batch + 1`. */
export function formatSize(size: Size): string {
  const operand = (inner: Size): string => (typeof inner === 'object' ? `(${formatSize(inner)})` : `${inner}`);
  const formatFactor = (factor: Factor): string => {
    if (typeof factor === 'string') return factor;
    if (factor.operator === 'floorDivide') return `floor(${operand(factor.left)}/${operand(factor.right)})`;
    return `${factor.operator}(${formatSize(factor.left)}, ${formatSize(factor.right)})`;
  };
  const formatTerm = ({ coefficient, factors }: Monomial): string =>
    [...(coefficient === 1 && factors.length > 0 ? [] : [coefficient]), ...factors.map(formatFactor)].join('*');
  return termsOf(size).map(formatTerm).join(' + ').replaceAll('+ -', '- ') || '0';
}
