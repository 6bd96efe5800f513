/** The operators that make a selection by a mask, or that end one. */

import { broadcastShape } from '../../../graph/assumptions.js';
import { Evaluator } from '../../../graph/evaluate.js';
import type { Node } from '../../../graph/node.js';
import { broadcast, filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { iota } from '../../../graph/ops/iota.js';
import { insertAxes, withRank } from '../../../graph/ops/reshape.js';
import { refuse } from '../../../refusal.js';
import { axisIn, fixed } from '../../../vocabulary/shapes.js';
import { isFloat } from '../../../vocabulary/types.js';
import type { Arguments, AtenInterpreter, Value } from './interpreter.js';
import type { Int } from './operands.js';
import { commonMask, maskAlong, putWhere, sameValue, selectFrom } from './selections.js';
import { type Selection, Tensor } from './tensors.js';

/** Nothing for a call that has no part in this. */
type MaskRule = (aten: AtenInterpreter, call: { name: string; overload: string; args: Arguments }) => Value | undefined;

function tensorIn(args: Arguments, key: string): Tensor {
  const value = args.get(key);
  return value instanceof Tensor ? value : refuse(`no tensor for ${key}`);
}

/** The places of the elements that are not 0, as a selection. */
const places: MaskRule = (aten, { name, args }) => {
  const mask = tensorIn(args, name === 'where' ? 'condition' : 'self');
  if (args.size > 1 || mask.form.shape.length !== 1 || aten.evaluator.valueOf(mask.readWhole())) return undefined;
  const truths = cast(mask.read(), 'bool');
  const { whole, selection } = selectFrom(iota(truths.shape[0]), 0, truths);
  const isColumn = name === 'nonzero' || name === 'argwhere';
  return isColumn
    ? Tensor.of(aten.heap, insertAxes(whole, [1]), { selection })
    : [Tensor.of(aten.heap, whole, { selection })];
};

function bare(x: Node): Node {
  return x.op === 'reshape' ? bare(x.inputs[0]) : x;
}

/** The mask, if the truth value is `mask.any()` or `mask.sum() > 0`. */
export function maskTestedBy(truth: Node): Node | undefined {
  const uncast = (x: Node): Node =>
    x.op === 'reshape' || (x.op === 'cast' && !isFloat(x.inputs[0].dtype)) ? uncast(x.inputs[0]) : x;
  const test = uncast(truth);
  const isAboveZero =
    test.op === 'elementwise' &&
    test.operator === 'greater' &&
    new Evaluator().valueOf(test.inputs[1])?.elements[0] === 0;
  const total = isAboveZero ? uncast(test.inputs[0]) : test;
  const mask = total.op === 'reduce' && ['max', 'sum'].includes(total.reduction) ? uncast(total.inputs[0]) : undefined;
  return mask?.dtype === 'bool' ? mask : undefined;
}

/** The mask that a subscript is, or whose places it holds. */
function maskIn(index: Value): Node | undefined {
  if (!(index instanceof Tensor)) return undefined;
  if (index.form.dtype === 'bool' || index.form.dtype === 'uint8') return cast(index.read(), 'bool');
  return bare(index.readWhole()).op === 'iota' && index.form.shape.length === 1
    ? index.layout.selection?.mask
    : undefined;
}

const subscripted: MaskRule = (aten, { name, args }) => {
  const indices = args.get('indices') as readonly Value[];
  const axis = indices.findIndex(maskIn);
  if (axis < 0) return undefined;
  const mask = maskIn(indices[axis]) as Node;
  if (aten.evaluator.valueOf(mask) || indices.some((index, at) => at !== axis && index !== null)) return undefined;
  if (name === 'index_put' && aten.emptyMasks.some((empty) => sameValue(bare(empty), bare(mask))))
    return args.get('self');
  const x = tensorIn(args, 'self').read();
  if (name === 'index') {
    const { whole, selection } = selectFrom(x, axis, mask);
    return Tensor.of(aten.heap, whole, { selection });
  }
  const [values, adds] = [tensorIn(args, 'values'), args.get('accumulate') === true];
  return aten.tensor(putWhere(x, axis, mask, cast(values.readWhole(), x.dtype), values.layout.selection, adds));
};

/** The selection that the call adds up, if it does. */
function summedIn(args: Arguments, key: string): Selection | undefined {
  const terms = args.get(key);
  if (!(terms instanceof Tensor) || !terms.layout.selection) return undefined;
  const axes = [args.get('dim') ?? []].flat().map((axis) => axisIn(terms.form.shape.length, fixed((axis as Int).size)));
  return axes.length === 0 || axes.includes(terms.layout.selection.axis) ? terms.layout.selection : undefined;
}

/** A sum over a selection is one over all rows, with 0 for those that are left out. `keys` starts with the terms. */
function summed(...keys: readonly string[]): MaskRule {
  return (aten, { name, overload, args }) => {
    const selection = summedIn(args, keys[0]);
    if (!selection) return undefined;
    const whole = new Map(args);
    for (const key of keys) {
      const own = tensorIn(args, key).layout.selection ?? refuse('a selection, and indices that are none');
      const x = tensorIn(args, key).readWhole();
      commonMask([selection, own]);
      whole.set(key, aten.tensor(select(maskAlong(own, x.shape), x, 0)));
    }
    return aten.apply(name, overload, whole);
  };
}

const averaged: MaskRule = (aten, { overload, args }) => {
  const selection = summedIn(args, 'self');
  if (!selection) return undefined;
  const { dtype, shape } = tensorIn(args, 'self').form;
  const ones = Tensor.of(aten.heap, filled(dtype, shape, 1), { selection });
  const [total, count] = [args, new Map(args).set('self', ones)].map((own) =>
    (aten.apply('sum', overload && 'dim_IntList', own) as Tensor).read(),
  );
  return aten.tensor(compute('divide', total, cast(count, total.dtype)));
};

export const MASK_RULES: Readonly<Record<string, MaskRule>> = {
  index: subscripted,
  index_put: subscripted,
  masked_select(aten, { args }) {
    const operands = ['self', 'mask'].map((key) => withRank(tensorIn(args, key).read(), 1));
    const [x, mask] = operands.map((own) => aten.tensor(broadcast(own, broadcastShape(operands))));
    return aten.apply(
      'index',
      'Tensor',
      new Map<string, Value>([
        ['self', x],
        ['indices', [mask]],
      ]),
    );
  },
  nonzero: places,
  argwhere: places,
  nonzero_numpy: places,
  where: places,
  sum: summed('self'),
  index_add: summed('source', 'index'),
  scatter_add: summed('src', 'index'),
  mean: averaged,
};
