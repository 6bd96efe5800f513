/**
 * A tensor as a list of columns, one for each element of a row. A column is a number that names a matrix, whose shape
 * is `[rows or 1, width]`, and a place in it. So neighbours in one matrix differ by 1, and moving them costs nothing.
 */

import type { Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { concat } from '../../graph/ops/concat.js';
import { literal } from '../../graph/ops/constant.js';
import { gather } from '../../graph/ops/gather.js';
import { reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { refuse } from '../../refusal.js';
import { countOf, range, repeated } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { MOST_COLUMNS, type Place } from './places.js';

export type Columns = readonly number[];

/** Evenly spaced columns of one matrix. */
export interface Run {
  readonly first: number;
  readonly step: number;
  readonly count: number;
}

type Build = (pieces: Node[], width: number) => Node;

/** Of one operation. */
const MOST_RUNS = 1024;
/** A run is looked for among this many of the next columns. */
const REACH = 128;

const matrixOf = (column: number): number => Math.floor(column / MOST_COLUMNS);

function picked(matrix: Node, places: readonly number[]): Node {
  return gather(matrix, literal('int32', [1, places.length], places), 1, 'lenient');
}

/** Cuts the list into runs, in its order. */
export function runsIn(columns: Columns): Run[] {
  const runs: Run[] = [];
  for (let at = 0; at < columns.length; ) {
    const [first, step] = [columns[at], columns[at + 1] - columns[at]];
    let count = 1;
    while (columns[at + count] === first + count * step && matrixOf(columns[at + count]) === matrixOf(first)) count++;
    runs.push({ first, step, count });
    at += count;
  }
  return runs;
}

/** The steps of the longest run from the first of some tuples of columns, and its length. */
function longestRun(tuples: Map<string, Columns>): [steps: Columns, count: number] {
  const [first, ...others] = [...tuples.values()].slice(0, REACH);
  let best: [Columns, number] = [first.map(() => 0), 1];
  for (const other of others) {
    const steps = other.map((column, at) => column - first[at]);
    let count = 2;
    while (tuples.has(first.map((column, at) => column + count * steps[at]).join())) count++;
    if (count > best[1]) best = [steps, count];
    if (count === tuples.size) break;
  }
  return best;
}

export class Matrices {
  /** No column is 0, which is what padding adds. */
  readonly #matrices: Node[] = [undefined as never];
  readonly #starts = new Map<Node, number>();
  readonly #literals = new Map<string, number>();
  readonly #copies = new Map<string, Node>();
  /** Of the operations that have been made. */
  count = 0;

  /** The matrix's first. */
  columnOf(matrix: Node): number {
    if (!this.#starts.has(matrix)) this.#starts.set(matrix, (this.#matrices.push(matrix) - 1) * MOST_COLUMNS);
    return this.#starts.get(matrix) as number;
  }

  literal(dtype: PlanDType, value: number): number {
    const key = `${dtype} ${Object.is(value, -0) ? '-0' : value}`;
    if (!this.#literals.has(key)) this.#literals.set(key, this.columnOf(literal(dtype, [1, 1], [value])));
    return this.#literals.get(key) as number;
  }

  /** With no place, all rows share the tensor, whose shape must be fixed. */
  split(x: Node, place?: Place): Columns {
    const { rows = 1, axis = 0, rounds = 1, shape = x.shape as number[] } = place ?? {};
    const [count, value] = [countOf(shape), x.op === 'constant' ? x.value.elements[0] : undefined];
    if (count === 1 && !place && typeof value === 'number') return [this.literal(x.dtype, value)];
    const before = countOf(shape.slice(0, axis)) * rounds;
    const rowsFirst = before === 1 ? x : moveAxis(reshape(x, [before, rows, count / before]), 1, 0);
    const first = this.columnOf(reshape(rowsFirst, [rows, count]));
    return range(first, first + count);
  }

  /** An axis along which nothing changes has an extent of 1. */
  piece({ first, step, count }: Run): Node {
    const [matrix, start] = [this.#matrices[matrixOf(first)], first % MOST_COLUMNS];
    if (step === 0 || count === 1) return slice(matrix, 1, start, 1);
    if (step === 1) return slice(matrix, 1, start, count);
    // Copied once, since a strided view would be slow for each of its readers.
    const key = `${first} ${step} ${count}`;
    if (!this.#copies.has(key))
      this.#copies.set(
        key,
        picked(
          matrix,
          range(0, count).map((at) => start + at * step),
        ),
      );
    return this.#copies.get(key) as Node;
  }

  /** The matrix that has just these columns. */
  joined(columns: Columns, rows: Size): Node {
    const whole = (runs: readonly Run[]): Node =>
      concat(
        runs.map((run) => broadcast(this.piece(run), [rows, run.count])),
        1,
      );
    const [runs, distinct] = [runsIn(columns), [...new Set(columns)].sort((a, b) => a - b)];
    const sorted = runsIn(distinct);
    if (runs.length <= 2 * sorted.length) return whole(runs);
    const places = new Map(distinct.map((column, at) => [column, at]));
    return picked(
      whole(sorted),
      columns.map((column) => places.get(column) as number),
    );
  }

  /** Undoes `split`. */
  tensor(columns: Columns, { shape: whole }: Node, { rows, axis, rounds, shape }: Place): Node {
    const [matrix, before] = [this.joined(columns, rows), countOf(shape.slice(0, axis)) * rounds];
    return reshape(before === 1 ? matrix : moveAxis(reshape(matrix, [rows, before, -1]), 0, 1), whole);
  }

  #built(runs: readonly Run[], build: Build): Columns {
    const [{ count }] = runs;
    const result = build(
      runs.map((run) => this.piece(run)),
      count,
    );
    const first = this.columnOf(result);
    this.count++;
    return result.shape[1] === 1 ? repeated(first, count) : range(first, first + count);
  }

  /** An operation on corresponding columns of the operands, made once for each run that they all have. */
  map(operands: readonly Columns[], build: Build): Columns {
    const runs = operands.map(runsIn);
    if (runs.every((own) => own.length === 1)) return this.#built(runs.flat(), build);
    const tuples = operands[0].map((_, at) => operands.map((columns) => columns[at]));
    const results = new Map<string, number>();
    const most = this.count + MOST_RUNS;
    const groups = new Map<string, Map<string, Columns>>();
    for (const tuple of tuples) {
      const key = tuple.map(matrixOf).join();
      groups.set(key, (groups.get(key) ?? new Map<string, Columns>()).set(tuple.join(), tuple));
    }
    for (const left of groups.values()) {
      for (const tuple of left.values()) {
        if (this.count === most) refuse('too many runs');
        const [steps, count] = longestRun(left);
        const made = this.#built(
          tuple.map((first, at) => ({ first, step: steps[at], count })),
          build,
        );
        for (const [place, column] of made.entries()) {
          const key = tuple.map((first, at) => first + place * steps[at]).join();
          results.set(key, column);
          left.delete(key);
        }
      }
    }
    return tuples.map((tuple) => results.get(tuple.join()) as number);
  }
}
