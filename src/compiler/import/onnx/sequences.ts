/** Lists of tensors, as exporters use them between a split or a loop and a concatenation. */
import type { Node } from '../../graph/node.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar } from '../../graph/ops/constant.js';
import { take } from '../../graph/ops/gather.js';
import { insertAxes, reshape } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { split } from '../../layers/axes.js';
import { entryAt } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed } from '../../vocabulary/shapes.js';
import { add, floorDivide, isFixed, multiply, type Size } from '../../vocabulary/size.js';
import type { Value } from '../common/gaps.js';
import type { OnnxCall } from './call.js';

export class Sequence {
  /** Each stack holds some entries along its axis 0. In a loop, entries of earlier iterations may be `hidden` before them. */
  constructor(
    readonly stacks: readonly Node[],
    readonly hidden?: Sequence,
  ) {}

  static of(entries: readonly Node[]): Sequence {
    return new Sequence(entries.map((entry) => insertAxes(entry, [0])));
  }
}

/** What a name of an ONNX graph stands for. */
export type Item = Value | Sequence;

/** Lowerings that take or give more than tensors. In `call`, an input that is a sequence is absent. */
export type ItemLowerings = Readonly<
  Record<string, (call: OnnxCall, items: readonly (Item | undefined)[]) => Item | readonly Item[]>
>;

export function tensorIn(item: Item | undefined): Node {
  if (item instanceof Sequence) refuse('a sequence where a tensor is needed');
  return (item as Node | undefined) ?? refuse('an input missing');
}

function sequenceIn(item: Item | undefined): Sequence {
  return item instanceof Sequence ? item : refuse('a tensor where a sequence is needed');
}

function stacksIn(item: Item | undefined): readonly Node[] {
  const { stacks, hidden } = sequenceIn(item);
  return hidden ? refuse('a sequence that a loop both extends and reads') : stacks;
}

const lengthOf = (stacks: readonly Node[]): Size => add(...stacks.map((own) => own.shape[0]));

/** The stacks before a place, and those from it on. */
function cutAt(stacks: readonly Node[], given: number): [Node[], Node[]] {
  const counts = stacks.map((own) => fixed(own.shape[0]));
  const length = fixed(add(...counts));
  if (Math.abs(given) > length) refuse(`the position ${given} among ${length}`);
  let left = given < 0 ? given + length : given;
  const halves = stacks.map((own, at) => {
    const taken = Math.min(left, counts[at]);
    left -= taken;
    return split(own, 0, [taken, counts[at] - taken]);
  });
  const side = (at: number): Node[] => halves.map((pair) => pair[at]).filter((own) => own.shape[0] !== 0);
  return [side(0), side(1)];
}

function entry(call: OnnxCall, stacks: readonly Node[]): Node {
  const place = call.knownNumber(1);
  if (place === undefined || !isFixed(lengthOf(stacks)))
    return take(concat(stacks, 0), reshape(call.input(1), []), 0, 'fromEnd');
  return entryAt(cutAt(stacks, place)[1][0] ?? refuse(`the position ${place}`), 0, 0);
}

function inserted(call: OnnxCall, [item]: readonly (Item | undefined)[]): Sequence {
  const added = insertAxes(call.input(1), [0]);
  if (!call.has(2)) return new Sequence([...sequenceIn(item).stacks, added], sequenceIn(item).hidden);
  const [before, after] = cutAt(stacksIn(item), call.number(2));
  return new Sequence([...before, added, ...after]);
}

function erased(call: OnnxCall, [item]: readonly (Item | undefined)[]): Sequence {
  const [before, after] = cutAt(stacksIn(item), call.has(1) ? call.number(1) : -1);
  return new Sequence([...before, ...cutAt(after, 1)[1]]);
}

function joined(call: OnnxCall, [item]: readonly (Item | undefined)[]): Node {
  const [stacks, along] = [stacksIn(item), call.int('axis')];
  if (call.flag('new_axis')) return moveAxis(concat(stacks, 0), 0, along);
  const parts = stacks.map((own) => {
    const [count, ...shape] = own.shape;
    const axis = axisIn(shape.length, along);
    return reshape(moveAxis(own, 0, axis), shape.with(axis, multiply(count, shape[axis])));
  });
  return concat(parts, along);
}

function parted(call: OnnxCall): Sequence {
  const { x } = call;
  const [axis, keeps] = [axisIn(x.shape.length, call.int('axis', 0)), call.flag('keepdims', true)];
  if (call.has(1) && call.input(1).shape.length > 0) return Sequence.of(split(x, axis, call.shape(1)));
  const each = call.has(1) ? call.number(1) : 1;
  // The standard ignores `keepdims` if there is a size, but PyTorch's `unbind` and ONNX Runtime do not.
  if (each === 1 && !keeps) return new Sequence([moveAxis(x, axis, 0)]);
  if (!(each >= 1)) refuse(`parts of ${each}`);
  const count = floorDivide(x.shape[axis], each);
  // A free extent is taken to be a multiple, which each call checks.
  const rest = isFixed(x.shape[axis]) ? x.shape[axis] % each : 0;
  const [even, last] = split(x, axis, [multiply(count, each), rest]);
  const whole = moveAxis(reshape(even, x.shape.toSpliced(axis, 1, count, each)), axis, 0);
  return new Sequence(rest > 0 ? [whole, insertAxes(last, [0])] : [whole]);
}

export const SEQUENCES: ItemLowerings = {
  ConcatFromSequence: joined,
  Identity: (call, [item]) => item ?? call.x,
  OptionalGetElement: (call, [item]) => item ?? call.x,
  OptionalHasElement: (_, [item]) => scalar('bool', Number(item !== undefined)),
  SequenceAt: (call, [item]) => entry(call, stacksIn(item)),
  SequenceConstruct: (call) => Sequence.of(call.all),
  SequenceEmpty: (call) => {
    call.attribute('dtype');
    return new Sequence([]);
  },
  SequenceErase: erased,
  SequenceInsert: inserted,
  SequenceLength: (_, [item]) => scalar('int64', lengthOf(stacksIn(item))),
  SplitToSequence: parted,
};
