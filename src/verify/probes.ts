// Other inputs, whose results show how a model behaves.

import { gather, otherOrders, sameShape, takeRows, transposition, type Values } from '../npy/values.js';
import { batchAxisOf } from '../signature/batch.js';
import type { Signature, TensorSpec } from '../signature/types.js';
import type { Outcome } from './caller.js';
import { compare } from './compare.js';

/** `holds` is null where it could not be checked. */
export interface Finding {
  readonly holds: boolean | null;
  readonly detail: string;
}

interface RowProbe {
  /** Which of the given rows it is made of. */
  readonly rows: readonly number[];
  readonly inputs: readonly Values[];
}

interface Mistake {
  readonly hint: string;
  readonly inputs: readonly Values[];
}

const MOST_MISTAKES = 12;

export function rowProbes(signature: Signature, inputs: readonly Values[]): RowProbe[] {
  const axes = signature.inputs.map((spec) => batchAxisOf(signature, spec));
  const counts = inputs.map(({ shape }, i) => shape[axes[i] ?? -1]);
  const first = counts.findIndex((own) => own !== undefined);
  const count = counts[first];
  if (!(count >= 2)) return [];
  const isFree = typeof signature.inputs[first].shape[axes[first] as number] !== 'number';
  const all = [...Array(count).keys()];
  // Moving the rows shows a dependence on their place, and replacing them one on their values or their number.
  const choices = [all.map((row) => (row + 1) % count), all.map(() => 0), ...(isFree ? [[count - 1]] : [])];
  return choices.map((rows) => ({
    rows,
    inputs: inputs.map((input, i) => (counts[i] === count ? takeRows(input, rows, axes[i]) : input)),
  }));
}

export function judgeRows(
  specs: readonly TensorSpec[],
  whole: readonly Values[],
  probes: readonly RowProbe[],
  outcomes: readonly Outcome[],
  tolerance: number,
): Finding {
  if (!probes.length) return { holds: null, detail: 'there is no batch of two rows or more' };
  const count = probes[0].rows.length;
  const rowless = whole.findIndex(({ shape }, o) => shape[specs[o].batchAxis ?? 0] !== count);
  if (rowless >= 0) return { holds: false, detail: `'${specs[rowless].name}' has no row for each row of the batch` };
  const [moved, ...replaced] = outcomes;
  if (typeof moved === 'string') return { holds: null, detail: moved };
  for (const [p, outcome] of [moved, ...replaced].entries()) {
    if (typeof outcome === 'string') continue; // a model may insist on its batch size
    const changed = whole.findIndex(
      (output, o) =>
        !compare(outcome[o], takeRows(output, probes[p].rows, specs[o].batchAxis ?? 0), tolerance, output).matches,
    );
    if (changed >= 0) return { holds: false, detail: `a row of '${specs[changed].name}' changes with the other rows` };
  }
  return { holds: true, detail: 'you may load with independent_rows' };
}

/** The inputs as they would be after each mistake that leaves their shapes right. */
export function likelyMistakes(names: readonly string[], inputs: readonly Values[]): Mistake[] {
  const makers: (() => Mistake)[] = [];
  for (const [i, input] of inputs.entries()) {
    const turned = (order: readonly number[], shape: readonly number[]): Values[] =>
      inputs.with(i, gather(input, input.shape, transposition(shape, order).from));
    for (const [j, other] of inputs.entries()) {
      if (j <= i || other.dtype !== input.dtype || !sameShape(other.shape, input.shape)) continue;
      makers.push(() => ({
        hint: `the inputs '${names[i]}' and '${names[j]}' are swapped: it matches when they change places`,
        inputs: inputs.with(i, other).with(j, input),
      }));
    }
    const lead = `the axes of input '${names[i]}' are transposed`;
    for (const order of otherOrders(input.shape.length)) {
      const moves = order.some((axis, place) => axis !== place && input.shape[axis] > 1);
      if (!moves || order.some((axis, place) => input.shape[axis] !== input.shape[place])) continue;
      makers.push(() => ({
        hint: `${lead}: it matches after transpose(${order.join(', ')})`,
        inputs: turned(order, input.shape),
      }));
    }
    if (input.shape.filter((extent) => extent > 1).length < 2) continue;
    for (const shape of [input.shape, input.shape.toReversed()]) {
      makers.push(() => ({
        hint: `${lead} in memory: it was reshaped where it should have been transposed`,
        inputs: turned([...shape.keys()].reverse(), shape),
      }));
    }
  }
  return makers.slice(0, MOST_MISTAKES).map((make) => make());
}
