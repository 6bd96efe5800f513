/** Higher-order operators: branches, loops, and blocks such as `torch.no_grad()`. */

import { whenever } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { refuse } from '../../../refusal.js';
import { sameSizes } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import type { Value } from '../../common/gaps.js';
import { lookUp } from '../../common/operands.js';
import { scan, whileLoop } from '../../common/while.js';
import { knownValue } from '../aten/arguments.js';
import type { AnyValue } from '../aten/complex.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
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
function onNodes(interpreter: Interpreter, body: Given, others: Given): (nodes: readonly Value[]) => Node[] {
  return (nodes) => interpreter.call(bodyOf(body), [...tensorsOf(interpreter, nodes), ...listOf(others)]).map(nodeOf);
}

/** No gap comes this way, as `call` throws them. */
const tensorsOf = ({ aten }: Interpreter, nodes: readonly Value[]): Tensor[] =>
  nodes.map((node) => aten.tensor(node as Node));

const cond: Control = (interpreter, [test, whenTrue, whenFalse, operands]) => {
  const condition = cast(reshape(nodeOf(test), []), 'bool');
  const known = knownValue(condition);
  if (known === 0 || known === 1) return interpreter.call(bodyOf(known ? whenTrue : whenFalse), listOf(operands));
  const taken = whenever(condition, () => onNodes(interpreter, whenTrue, operands)([]));
  const other = whenever(compute('not', condition), () => onNodes(interpreter, whenFalse, operands)([]));
  const chosen = taken.map((node, at) =>
    sameSizes(node.shape, other[at].shape)
      ? select(condition, node, other[at])
      : refuse('branches whose results differ in shape'),
  );
  return tensorsOf(interpreter, chosen);
};

const scanned: Control = (interpreter, [body, starts, sequences, others]) => {
  const [states, inputs] = [starts, sequences].map((list) => listOf(list).map(nodeOf));
  return tensorsOf(interpreter, scan(states, inputs, onNodes(interpreter, body, others)));
};

const looped: Control = (interpreter, [condition, body, carried, others]) => {
  const starts = listOf(carried).map(nodeOf);
  const [test, step] = [condition, body].map((graph) => onNodes(interpreter, graph, others));
  const iterate = (states: readonly Value[]) => {
    const nexts = step(states);
    return { goesOn: test(nexts)[0], nexts };
  };
  return tensorsOf(interpreter, whileLoop({ starts, enters: test(starts)[0], body: iterate }));
};

const gradientBlock: Control = (interpreter, [isEnabled, body, ...operands], around) => {
  const { aten } = interpreter;
  const outer = aten.finish;
  // A block around the whole model is for inference, and to honour it would only make every derivative 0.
  const isWrapper =
    around.statements.filter(({ outputs }) =>
      outputs.some((own) => own.kind === 'name' && around.tensors.has(own.name)),
    ).length === 1;
  aten.finish = (node) => (isEnabled || isWrapper || !isFloat(node.dtype) ? node : compute('stopGradient', node));
  try {
    return interpreter.call(bodyOf(body), operands as AnyValue[]);
  } finally {
    aten.finish = outer;
  }
};

const CONTROLS: Readonly<Record<string, Control>> = {
  cond,
  scan: scanned,
  map_impl: (interpreter, [body, sequences, others], around) =>
    scanned(interpreter, [body, [], sequences, others], around),
  while_loop: looped,
  wrap_with_set_grad_enabled: gradientBlock,
  // Where it makes a result of a narrower type, that result is refused.
  wrap_with_autocast: (interpreter, args) => interpreter.call(bodyOf(args[4]), args.slice(5) as AnyValue[]),
};

export const CONTROL_OPERATORS: readonly string[] = Object.keys(CONTROLS);

export function controlNamed(name: string): Control | undefined {
  return lookUp(CONTROLS, name);
}
