/** Higher-order operators: branches, loops, and blocks such as `torch.no_grad()`. */

import { Loop } from '../../../graph/loop.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { refuse } from '../../../refusal.js';
import { add, isFixed, multiply, type Size, sameSizes } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import { lookUp } from '../../common/operands.js';
import { ITERATION, isComparison, marginOf, turnsWhilePositive } from '../../common/turns.js';
import { knownValue } from '../aten/arguments.js';
import type { AnyValue } from '../aten/complex.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { placeholder } from '../common/views.js';
import type { Given, Interpreter } from './interpreter.js';
import type { Body } from './schema.js';

/** `around` is the graph that the statement is in. */
type Control = (interpreter: Interpreter, args: readonly Given[], around: Body) => AnyValue;

function bodyOf(given: Given): Body {
  return typeof given === 'object' && given !== null && 'statements' in given ? given : refuse('no graph');
}

const listOf = (given: Given = []): readonly AnyValue[] =>
  Array.isArray(given) ? given : refuse('no list of operands');

function nodeOf(value: Given): Node {
  if (value instanceof Tensor) return value.read();
  if (value instanceof Scalar) return value.node;
  if (value instanceof Int) return scalar('int64', value.size);
  return typeof value === 'boolean' ? scalar('bool', Number(value)) : refuse('a value that is no real tensor');
}

/** A graph as a function of nodes. The `others` follow them as its arguments. */
function onNodes(interpreter: Interpreter, body: Given, others: Given): (nodes: readonly Node[]) => Node[] {
  return (nodes) =>
    interpreter
      .call(bodyOf(body), [...nodes.map((node) => interpreter.machine.tensor(node)), ...listOf(others)])
      .map(nodeOf);
}

const tensorsOf = ({ machine }: Interpreter, nodes: readonly Node[]): Tensor[] =>
  nodes.map((node) => machine.tensor(node));

const cond: Control = (interpreter, [test, whenTrue, whenFalse, operands]) => {
  const condition = cast(reshape(nodeOf(test), []), 'bool');
  const known = knownValue(condition);
  if (known === 0 || known === 1) return interpreter.call(bodyOf(known ? whenTrue : whenFalse), listOf(operands));
  const [taken, other] = [whenTrue, whenFalse].map((body) => onNodes(interpreter, body, operands)([]));
  const chosen = taken.map((node, at) =>
    sameSizes(node.shape, other[at].shape)
      ? select(condition, node, other[at])
      : refuse('branches whose results differ in shape'),
  );
  return tensorsOf(interpreter, chosen);
};

/** The last states, and then each further result of `step` for all iterations. */
function looped(
  tripCount: Size,
  starts: readonly Node[],
  sequences: readonly Node[],
  step: (nodes: Node[]) => Node[],
): Node[] {
  const loop = new Loop(tripCount);
  const states = starts.map((start) => loop.carry(start));
  const results = step([...states, ...sequences.map((sequence) => loop.scanInput(sequence))]);
  for (const [at, state] of states.entries()) loop.next(state, results[at]);
  return results.map((result, at) => (at < states.length ? loop.final(states[at]) : loop.stacked(result)));
}

const scan: Control = (interpreter, [body, starts, sequences, others]) => {
  const [states, entries] = [starts, sequences].map((list) => listOf(list).map(nodeOf));
  return tensorsOf(interpreter, looped(entries[0].shape[0], states, entries, onNodes(interpreter, body, others)));
};

/** How often `i < bound` or the like holds, for a state `i` that is known at first and that grows by a fixed step. */
function tripCountOf(
  starts: readonly Node[],
  test: (nodes: Node[]) => Node[],
  step: (nodes: Node[]) => Node[],
): Size | undefined {
  const states = starts.map(placeholder);
  const plain = (node: Node): Node => (node.op === 'reshape' ? plain(node.inputs[0]) : node);
  const condition = plain(test(states)[0]);
  if (condition.op !== 'elementwise' || !isComparison(condition.operator)) return undefined;
  const sides = condition.inputs.map(plain);
  const at = states.findIndex((state) => sides.includes(state) && !isFloat(state.dtype));
  const next = at < 0 ? undefined : plain(step(states)[at]);
  if (next?.op !== 'elementwise' || plain(next.inputs[0]) !== states[at]) return undefined;
  const isFirst = sides[0] === states[at];
  const [start, bound, change] = [starts[at], sides[Number(isFirst)], next.inputs[1] ?? null].map(knownValue);
  if (start === undefined || bound === undefined || change === undefined || !isFixed(change)) return undefined;
  const sign = next.operator === 'add' ? 1 : next.operator === 'subtract' ? -1 : 0;
  const counter = add(start, multiply(sign * change, ITERATION));
  const [left, right] = isFirst ? [counter, bound] : [bound, counter];
  return turnsWhilePositive(marginOf(condition.operator, left, right));
}

const whileLoop: Control = (interpreter, [condition, body, carried, others]) => {
  const starts = listOf(carried).map(nodeOf);
  const [test, step] = [condition, body].map((graph) => onNodes(interpreter, graph, others));
  const tripCount =
    tripCountOf(starts, test, step) ??
    refuse('a number of iterations that only the data tell; count them with an integer');
  return tensorsOf(interpreter, looped(tripCount, starts, [], step));
};

const gradientBlock: Control = (interpreter, [isEnabled, body, ...operands], around) => {
  const { machine } = interpreter;
  const outer = machine.finish;
  // A block around the whole model is for inference, and to honour it would only make every derivative 0.
  const isWrapper =
    around.statements.filter(({ outputs }) =>
      outputs.some((own) => own.kind === 'name' && around.tensors.has(own.name)),
    ).length === 1;
  machine.finish = (node) => (isEnabled || isWrapper || !isFloat(node.dtype) ? node : compute('detach', node));
  try {
    return interpreter.call(bodyOf(body), operands as AnyValue[]);
  } finally {
    machine.finish = outer;
  }
};

const CONTROLS: Readonly<Record<string, Control>> = {
  cond,
  scan,
  map_impl: (interpreter, [body, sequences, others], around) =>
    scan(interpreter, [body, [], sequences, others], around),
  while_loop: whileLoop,
  wrap_with_set_grad_enabled: gradientBlock,
  // Where it makes a result of a narrower type, that result is refused.
  wrap_with_autocast: (interpreter, args) => interpreter.call(bodyOf(args[4]), args.slice(5) as AnyValue[]),
};

export const CONTROL_OPERATORS: readonly string[] = Object.keys(CONTROLS);

export function controlNamed(name: string): Control | undefined {
  return lookUp(CONTROLS, name);
}
