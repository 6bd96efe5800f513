/** A Fourier operator keeps few modes, and leaves the others 0. One small product then beats any fast transform. */

import { type Node, remake } from '../graph/node.js';
import { concat } from '../graph/ops/concat.js';
import { constant } from '../graph/ops/constant.js';
import { matmul } from '../graph/ops/matmul.js';
import { padAxis } from '../graph/ops/pad.js';
import { reduce } from '../graph/ops/reduce.js';
import { dropAxes, reshape } from '../graph/ops/reshape.js';
import { makeTensor, numericElements } from '../graph/tensors.js';
import { memoised } from '../vocabulary/order.js';
import { fixed, range, repeated } from '../vocabulary/shapes.js';
import { isFixed } from '../vocabulary/size.js';
import type { PlanDType } from '../vocabulary/types.js';
import { complexProduct, eachPart, type Pair } from './complex.js';
import { cut } from './matrices.js';
import { piecesOf } from './overwrite.js';

const MOST_MODES = 128;
const LARGEST_TABLE = 2 ** 21;
/** A longer sum is taken in blocks, which keeps it exact and its table in the first cache. */
const LONGEST_SUM = 256;

export const areFew = (count: number, length: number): boolean =>
  count <= Math.min(MOST_MODES, length / 2) && count * length <= LARGEST_TABLE;

/** For each entry of an axis of a fixed extent, whether it may hold anything but 0. */
function usedEntries(root: Node, axis: number): boolean[] {
  const used: (x: Node) => boolean[] = memoised((x: Node) => {
    const all = (value: boolean): boolean[] => repeated(value, fixed(x.shape[axis]));
    if (x.op === 'constant') return all(!x.value.elements.every((value) => value === 0));
    const isOpen = x.op === 'broadcast' || x.op === 'concat' || (x.op === 'slice' && x.step === 1 && isFixed(x.start));
    if (!isOpen || !x.inputs.every(({ shape }) => isFixed(shape[axis]))) return all(true);
    const parts = x.inputs.map(used);
    if (x.op === 'concat' && x.axis === axis) return parts.flat();
    if (x.op === 'slice' && x.axis === axis) return parts[0].slice(fixed(x.start), fixed(x.start) + fixed(x.count));
    return all(true).map((_, at) => parts.some((part) => part[at % part.length]));
  });
  return used(root);
}

/** A slice that is taken before the concatenations which make `root`, so that their zeros are never written. */
function sliceOfParts(root: Node, axis: number, start: number, count: number): Node {
  const sliced: (x: Node) => Node = memoised((x: Node) =>
    (x.op === 'concat' || x.op === 'slice') && x.axis !== axis
      ? remake(x, x.inputs.map(sliced))
      : concat(piecesOf(x, axis, start, count), axis),
  );
  return sliced(root);
}

/** Only those of the first `count` entries of an axis that are not known to be 0, and their places. Nothing if they are many. */
export function withoutZeros(z: Pair, axis: number, count: number, length: number): [Pair, number[]] | undefined {
  const used = [z.re, z.im ?? z.re].map((part) => usedEntries(part, axis));
  const places = range(0, count).filter((at) => used.some((part) => part[at]));
  if (places.length === 0 || !areFew(places.length, length)) return undefined;
  const starts = places.filter((place, at) => places[at - 1] !== place - 1);
  const lasts = places.filter((place, at) => places[at + 1] !== place + 1);
  const kept = (part: Node): Node =>
    concat(
      starts.map((start, at) => sliceOfParts(part, axis, start, lasts[at] + 1 - start)),
      axis,
    );
  return [eachPart(z, kept), places];
}

/** The sums, for each of `targets`, of `scale * x * exp(sign * 2πi * source * target / length)`. */
export interface Sums {
  readonly sources: readonly number[];
  readonly targets: readonly number[];
  readonly length: number;
  readonly sign: number;
  readonly scale: number;
  /** The sources stand for their mirror images too, so the sums are real. */
  readonly isHalf: boolean;
}

/** Takes the real parts, and then any imaginary ones, to the same of the sums. Equal tables are one node, and so are their products. */
const tableOf = memoised((key: string): Node => {
  const [{ sources, targets, length, sign, scale, isHalf }, dtype, isComplex]: [Sums, PlanDType, boolean] =
    JSON.parse(key);
  const shape = [sources.length * (isComplex ? 2 : 1), targets.length * (isHalf ? 1 : 2)];
  const elements = numericElements(dtype, shape[0] * shape[1]).map((_, at) => {
    const [row, column] = [Math.floor(at / shape[1]), at % shape[1]];
    const [source, target] = [sources[row % sources.length], targets[column % targets.length]];
    const turns = (source * target) % length;
    const weight = isHalf && (2 * source) % length !== 0 ? 2 * scale : scale;
    const parts = Number(column >= targets.length) - Number(row >= sources.length);
    if (parts === 0) return weight * Math.cos((2 * Math.PI * turns) / length);
    return (2 * turns) % length === 0 ? 0 : weight * parts * sign * Math.sin((2 * Math.PI * turns) / length);
  });
  return constant(makeTensor(dtype, shape, elements));
});

function timesTable({ re, im }: Pair, sums: Sums): Pair {
  const both = matmul(im ? concat([re, im], -1) : re, tableOf(JSON.stringify([sums, re.dtype, im !== undefined])));
  const [real, imaginary] = cut(both, -1, sums.targets.length);
  return { re: real, im: sums.isHalf ? undefined : imaginary };
}

/** Along the last axis, which has an entry for each source. Many sources are all of the first ones. */
export function sumsOfModes(x: Pair, sums: Sums): Pair {
  const count = sums.sources.length;
  if (count <= LONGEST_SUM || sums.isHalf) return timesTable(x, sums);
  const width = range(LONGEST_SUM / 4, LONGEST_SUM + 1).findLast((own) => count % own === 0) ?? LONGEST_SUM;
  const [blocks, last] = [Math.ceil(count / width), x.re.shape.length - 1];
  const inBlocks = (part: Node): Node =>
    reshape(padAxis(part, last, 0, blocks * width - count, 0), [...part.shape.slice(0, last), blocks, width]);
  const starts = { ...sums, sources: range(0, blocks).map((block) => block * width), scale: 1 };
  const [re, im] = cut(tableOf(JSON.stringify([starts, x.re.dtype, false])), -1, sums.targets.length);
  const terms = complexProduct(timesTable(eachPart(x, inBlocks), { ...sums, sources: range(0, width) }), { re, im });
  return eachPart(terms, (part) => dropAxes(reduce('sum', part, [last]), [last]));
}
