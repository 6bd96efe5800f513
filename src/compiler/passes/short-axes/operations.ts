/** Operations on columns. One that would not gain by it is refused. */

import { Evaluator } from '../../graph/evaluate.js';
import { type Node, type NodeOf, remake, rulesOf } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { compute } from '../../graph/ops/elementwise.js';
import { gather } from '../../graph/ops/gather.js';
import { matmul } from '../../graph/ops/matmul.js';
import { reduce } from '../../graph/ops/reduce.js';
import { reshape } from '../../graph/ops/reshape.js';
import { scatter } from '../../graph/ops/scatter.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { stridesOf } from '../../graph/tensors.js';
import { refuse } from '../../refusal.js';
import { countOf, locator, permuted, range, withLeadingOnes } from '../../vocabulary/shapes.js';
import { type Columns, type Matrices, runsIn } from './columns.js';
import { MOST_COLUMNS, type Place, rowIndices } from './places.js';

/** The fewest neighbours that fill a vector. */
export const FEWEST_LANES = 8;
export const MOST_COMPONENTS = 9;
/** Products that one may become, each for an entry of a short axis. */
const MOST_PRODUCTS = 16;
/** A constant matrix is written out term by term if it is this small, or if at most a third of it is not 0. */
const FEW_TERMS = 27;
const MOST_TERMS = 8192;

export interface Operand {
  readonly node: Node;
  readonly columns: Columns;
  /** Of one row. */
  readonly shape: readonly number[];
  /** Nothing if all rows share it. */
  readonly place?: Place;
}

/** The components of a tensor, and so the pairs of those of two, are odd in number. Channels seldom are. */
function areComponents(count: number): boolean {
  return count <= MOST_COMPONENTS || (count % 2 === 1 && count <= MOST_COMPONENTS ** 2);
}

function strided({ columns, shape: own }: Operand, shape: readonly number[], strides = stridesOf(own)): Columns {
  const locate = locator(shape, strides);
  return range(0, countOf(shape)).map((at) => columns[locate(at)]);
}

/** `count` lists of equal length, one after another. */
function linesIn(columns: Columns, count: number): Columns[] {
  const length = columns.length / count;
  return range(0, count).map((line) => columns.slice(line * length, (line + 1) * length));
}

function crosswise(lines: readonly Columns[]): Columns[] {
  return lines[0].map((_, at) => lines.map((line) => line[at]));
}

const isZero = (x: Node): boolean => x.op === 'constant' && x.value.elements.every((value) => value === 0);

/** The zeros that pad the gradient of a slice are not added. */
const plus = ([x, y]: readonly Node[]): Node => (isZero(x) ? y : isZero(y) ? x : compute('add', x, y));

/** In an outer product, the coefficient joins the narrow factor. Each reader then makes its own, and none is stored. */
function scaled(x: Node, coefficient: number): Node {
  const factors = x.op === 'elementwise' && x.operator === 'multiply' && x.shape[1] !== 1 ? x.inputs : [];
  const narrow = factors.findIndex(({ shape }) => shape[1] === 1 && shape[0] !== 1);
  return narrow < 0
    ? compute('multiply', x, coefficient)
    : compute('multiply', factors[1 - narrow], compute('multiply', factors[narrow], coefficient));
}

/** The reference rule moves columns as it would move values. */
export function moved(matrices: Matrices, node: Node, { shape }: Place, operands: readonly Operand[]): Columns {
  const tensors = operands.map((own) => ({ dtype: node.dtype, shape: own.shape, elements: own.columns as number[] }));
  const value = rulesOf(node).value(node, tensors, { shape, numberOf: Number });
  if (typeof value !== 'function') return value as Columns;
  const zero = matrices.literal(node.dtype, 0);
  return range(0, countOf(shape)).map((at) => (value(at) as number) || zero);
}

/** Each line's sum: along the lanes if it has long runs, and else across them. */
function summed(matrices: Matrices, lines: readonly Columns[]): Columns {
  const runsOf = (line: Columns): ReturnType<typeof runsIn> => runsIn(line.toSorted((a, b) => a - b));
  if (runsOf(lines[0]).length * FEWEST_LANES > lines[0].length) {
    if (lines[0].length > MOST_COMPONENTS ** 2) refuse('too many terms');
    return crosswise(lines).reduce((sum, terms) => matrices.map([sum, terms], plus));
  }
  if (!areComponents(lines.length)) refuse('a sum for each channel');
  return lines.map((line) => {
    const parts = runsOf(line).map((run) => {
      const piece = matrices.piece(run);
      matrices.count++;
      return reduce('sum', broadcast(piece, piece.shape.with(1, run.count)), [1]);
    });
    return matrices.columnOf(parts.reduce((sum, part) => plus([sum, part])));
  });
}

/** Each line times a matrix that all rows share. */
function timesShared(matrices: Matrices, lines: readonly Columns[], weights: Node, { rows }: Place): Columns[] {
  const [depth, width] = weights.shape as number[];
  const isBroken = runsIn(lines[0]).length > Math.max(depth / 4, 1);
  const isKnown =
    [weights, ...weights.inputs].some(({ op }) => op === 'constant') && (lines.length >= FEWEST_LANES || isBroken);
  const values = isKnown ? (new Evaluator().valueOf(weights)?.elements as Float64Array | undefined) : undefined;
  const count = values?.filter((value) => value !== 0).length ?? Infinity;
  if (values && count <= Math.min(Math.max(FEW_TERMS, values.length / 3), MOST_TERMS)) {
    const factors = crosswise(lines);
    const zeros: Columns = lines.map(() => matrices.literal(weights.dtype, 0));
    const sums = range(0, width).map((at) =>
      factors.reduce((sum, factor, term) => {
        const coefficient = values[term * width + at];
        return coefficient === 0 ? sum : matrices.map([sum, factor], ([x, y]) => plus([x, scaled(y, coefficient)]));
      }, zeros),
    );
    return crosswise(sums);
  }
  if (lines.length > MOST_PRODUCTS || (isBroken && lines.length > 1)) refuse('a dense product');
  return lines.map((line) =>
    matrices.split(matmul(matrices.joined(line, rows), weights), { rows, axis: 0, rounds: 1, shape: [1, width] }),
  );
}

function multiplied(matrices: Matrices, place: Place, [left, right]: readonly Operand[]): Columns {
  const depth = left.shape[left.shape.length - 1];
  if (!right.place && right.shape.length === 2)
    return timesShared(matrices, linesIn(left.columns, left.columns.length / depth), right.node, place).flat();
  if (!left.place && countOf(left.shape.slice(0, -2)) === 1 && countOf(right.shape.slice(0, -2)) === 1) {
    const weights = moveAxis(reshape(left.node, left.shape.slice(-2)), 0, 1);
    return crosswise(timesShared(matrices, crosswise(linesIn(right.columns, depth)), weights, place)).flat();
  }
  const shape = [...place.shape, depth];
  const isDense = depth >= FEWEST_LANES && !place.shape.slice(-2).every(areComponents);
  if (!left.place || !right.place || isDense || countOf(shape) > MOST_COLUMNS) refuse('a dense product');
  const [a, b] = [left, right].map((own) => stridesOf(withLeadingOnes(own.shape, place.shape.length) as number[]));
  const factors = [
    strided(left, shape, a.toSpliced(-1, 0, 0)),
    strided(right, shape, [...b.slice(0, -2), 0, ...b.slice(-2).reverse()]),
  ];
  const terms = matrices.map(factors, (pieces) => compute('multiply', ...pieces));
  return summed(matrices, linesIn(terms, countOf(place.shape)));
}

function lookedUp(matrices: Matrices, node: NodeOf<'gather' | 'scatter'>, operands: readonly Operand[]): Columns {
  const indices = reshape(rowIndices(node) as Node, [-1, 1]);
  const columns = operands.map((own) => own.columns);
  return matrices.map(columns, (pieces, width) => {
    const [data, updates] = pieces.map((x, at) => broadcast(x, [(operands[at].place as Place).rows, width]));
    return node.op === 'gather'
      ? gather(data, indices, 0, node.indexing)
      : scatter(node.combination, data, indices, updates, 0, node.indexing);
  });
}

export function computed(matrices: Matrices, node: Node, place: Place, operands: readonly Operand[]): Columns {
  if (node.op === 'matmul') return multiplied(matrices, place, operands);
  if (node.op === 'gather' || node.op === 'scatter') return lookedUp(matrices, node, operands);
  if (node.op === 'reduce') {
    const [x] = operands;
    const order = [...range(0, x.shape.length).filter((axis) => !node.axes.includes(axis)), ...node.axes];
    const terms = strided(x, permuted(x.shape, order), permuted(stridesOf(x.shape), order));
    return summed(matrices, linesIn(terms, countOf(place.shape)));
  }
  const isSum = node.op === 'elementwise' && node.operator === 'add';
  return matrices.map(
    operands.map((own) => strided(own, place.shape)),
    isSum ? plus : (pieces) => remake(node, pieces),
  );
}
