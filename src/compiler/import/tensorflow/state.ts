/** Variables as a call reads and assigns them. Those that it assigns are the plan's state. */

import { assumeEqual } from '../../graph/assumptions.js';
import { inTrainingMode, stateOf, updateState } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { compute } from '../../graph/ops/elementwise.js';
import { reshape } from '../../graph/ops/reshape.js';
import { scatterAt } from '../../layers/indexing.js';
import { quoted, refuse } from '../../refusal.js';
import { memoised } from '../../vocabulary/order.js';
import { withLength } from '../../vocabulary/shapes.js';
import type { Combination } from '../../vocabulary/types.js';
import { Gap } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import type { TfCall, TfLowerings } from './call.js';
import { Handle, isNode, type TfValue, type Whole } from './values.js';

const SCATTERS: Readonly<Record<string, Combination>> = {
  Update: 'replace',
  Add: 'sum',
  Sub: 'sum',
  Mul: 'product',
  Min: 'min',
  Max: 'max',
};

/** For the manual. Each also has a form for TensorFlow 1's variables. */
export const ASSIGNMENTS = [
  ...['', 'Add', 'Sub'].map((how) => `Assign${how}VariableOp`),
  ...Object.keys(SCATTERS).flatMap((how) => [
    `ResourceScatter${how}`,
    ...(how === 'Mul' ? [] : [`ResourceScatterNd${how}`]),
  ]),
  'ResourceStridedSliceAssign',
];

/** What the operator makes of its variable, given the table of those that change nothing. */
export function assignmentBy(op: string, pure: TfLowerings): TfLowerings[string] | undefined {
  const [, kind, how = ''] =
    /^(?:Resource)?(Assign|ScatterNd|Scatter|StridedSliceAssign)(\w*?)(?:VariableOp)?$/.exec(op) ?? [];
  if (kind === 'Assign') return how ? lookUp(pure, how) : (call) => call.value(1);
  if (kind === 'StridedSliceAssign') return pure.TensorStridedSliceUpdate;
  if (kind === 'ScatterNd') return lookUp(pure, `TensorScatter${how}`);
  const combination = lookUp(SCATTERS, how);
  const updatesOf = (call: TfCall): Node => (how === 'Sub' ? compute('negate', call.input(2)) : call.input(2));
  return combination && ((call) => scatterAt(combination, call.x, [call.input(1)], updatesOf(call), 'strict'));
}

export class Variables {
  /** One for each of the `assigned`. A loop or a branch takes these along with its operands. */
  values: readonly TfValue[];
  /** Those that turned out to be assigned too. The model must be translated again with them, as they were taken for constants. */
  readonly unforeseen = new Set<Whole>();
  readonly handleOf: (stored: Whole) => Handle;

  constructor(private readonly assigned: readonly Whole[]) {
    this.handleOf = memoised((stored) => new Handle(stored));
    this.values = assigned.map((stored) => stateOf(...described(stored)));
  }

  read(value: TfValue): TfValue {
    return value instanceof Handle ? (this.values[this.assigned.indexOf(value.stored)] ?? value.stored) : value;
  }

  assign({ stored }: Handle, value: TfValue): void {
    if (this.assigned.includes(stored)) this.values = this.values.with(this.assigned.indexOf(stored), value);
    else this.unforeseen.add(stored);
  }

  /** Notes what each has become, and gives those that cannot be compiled. */
  finish(): Gap[] {
    return this.values.flatMap((value, at) => {
      if (value instanceof Gap) return value;
      const [name, { shape }] = described(this.assigned[at]);
      const next = value as Node;
      for (const [axis, extent] of withLength(next.shape, shape.length, `axes for ${name}`).entries())
        assumeEqual(extent, shape[axis]);
      updateState(name, reshape(next, shape));
      if (/(^|[/.])_?moving_(mean|variance)\b/.test(name)) inTrainingMode(`update of ${quoted(name)}`, next);
      return [];
    });
  }
}

function described(stored: Whole): Parameters<typeof stateOf> {
  return isNode(stored) && stored.op === 'constant' && stored.weight
    ? [stored.weight.name, stored.value]
    : refuse('a complex variable that it assigns');
}
