import { refuse } from '../refusal.js';
import { floorDivide, formatSize, isFixed, multiply, type Size, sameSize, termsOf } from './size.js';

export type Shape = readonly Size[];

export function fixed(size: Size): number {
  return isFixed(size) ? size : refuse(`the free extent ${formatSize(size)}; fix it with --input`);
}

export function shapeText(shape: Shape): string {
  return `[${shape.map(formatSize).join(', ')}]`;
}

export function countOf(shape: readonly number[]): number {
  return shape.reduce((count, extent) => count * extent, 1);
}

export function product(shape: Shape): Size {
  return multiply(...shape);
}

/** The product of `whole` over that of `part`, rounded down, in as simple a form as can be found. */
export function quotient(whole: Shape, part: Shape): Size {
  const above = [...whole];
  const below = part.filter((extent) => {
    const at = above.findIndex((own) => sameSize(own, extent));
    return at < 0 || above.splice(at, 1).length === 0;
  });
  const [dividend, divisor] = [product(above), product(below)];
  const ratio = (termsOf(dividend)[0]?.coefficient ?? 0) / (termsOf(divisor)[0]?.coefficient ?? 0);
  return Number.isInteger(ratio) && sameSize(multiply(divisor, ratio), dividend)
    ? ratio
    : floorDivide(dividend, divisor);
}

export function exactQuotient(whole: Size, part: Size): Size | undefined {
  const result = quotient([whole], [part]);
  return sameSize(multiply(result, part), whole) ? result : undefined;
}

export function range(start: number, end: number): number[] {
  return Array.from({ length: Math.max(0, end - start) }, (_, at) => start + at);
}

export function repeated<Item>(item: Item, count: number): Item[] {
  return Array.from({ length: count }, () => item);
}

export function permuted<Item>(items: readonly Item[], order: readonly number[]): Item[] {
  return order.map((at) => items[at]);
}

export function inverse(order: readonly number[]): number[] {
  return order.map((_, at) => order.indexOf(at));
}

export function isRising(items: readonly number[]): boolean {
  return items.every((item, at) => at === 0 || items[at - 1] < item);
}

/** An axis counted from the front, given one that may count from the back. */
export function axisIn(rank: number, axis: number): number {
  if (!Number.isInteger(axis) || axis < -rank || axis >= rank) refuse(`axis ${axis} of a tensor of rank ${rank}`);
  return axis < 0 ? axis + rank : axis;
}

/** Distinct axes in rising order. */
export function axesIn(rank: number, axes: readonly number[]): number[] {
  const wanted = new Set(axes.map((axis) => axisIn(rank, axis)));
  return range(0, rank).filter((axis) => wanted.has(axis));
}

export function withLength<Item>(items: readonly Item[], length: number, what: string): readonly Item[] {
  return items.length === length ? items : refuse(`${items.length} ${what} where ${length} are needed`);
}

export function withLeadingOnes(shape: Shape, rank: number): Shape {
  return [...repeated(1, rank - shape.length), ...shape];
}

/** Turns a row-major place in `shape` into an offset through `strides`. */
export function locator(shape: readonly number[], strides: readonly number[]): (at: number) => number {
  return (at) => {
    let offset = 0;
    for (let axis = shape.length - 1, rest = at; axis >= 0; axis--) {
      const next = Math.floor(rest / shape[axis]);
      offset += (rest - next * shape[axis]) * strides[axis];
      rest = next;
    }
    return offset;
  };
}
