import { Evaluator } from '../../graph/evaluate.js';
import type { Node, Output } from '../../graph/node.js';
import { scalar } from '../../graph/ops/constant.js';
import { quoted, refuse } from '../../refusal.js';
import {
  attempt,
  cannotCompile,
  eitherBranch,
  Gap,
  gapsAmong,
  type Origin,
  outputOf,
  type Value,
  wholeOutputs,
} from '../common/gaps.js';
import { type Lowerings, lookUp, Operands } from '../common/operands.js';
import { SHARED } from '../common/operators.js';
import { ARRAYS } from './arrays.js';
import { TfCall } from './call.js';
import { DILATION } from './dilation.js';
import { MATH } from './math.js';
import type { TfGraph, TfNode } from './schema.js';
import { VARIABLE_OPERATORS } from './variables.js';
import { type Interpreter, parseReference, Walker, writesVariable } from './walk.js';
import { WINDOWS } from './windows.js';

const LOWERINGS: Lowerings<TfCall> = { ...SHARED, ...MATH, ...ARRAYS, ...WINDOWS, ...DILATION };

/** These have no result that a model can use. A plan does not check or print. */
const WITHOUT_RESULT = ['NoOp', 'Assert', 'PrintV2', 'DisableCopyOnRead'];
const CONDITIONALS = ['If', 'StatelessIf'];

/** Every operator that is known, for the manual. */
export const TENSORFLOW_OPERATORS = [
  ...Object.keys(LOWERINGS),
  ...WITHOUT_RESULT,
  ...CONDITIONALS,
  ...VARIABLE_OPERATORS,
  ...['IdentityN', 'Merge', 'PartitionedCall', 'Placeholder', 'RefSwitch', 'StatefulPartitionedCall', 'Switch'],
].sort();

/** What the branch that a Switch does not take computes. */
const NOT_TAKEN = new Gap([], { operator: 'Switch', node: '', reason: 'an output that is on the branch not taken' });
const DONE = scalar('bool', 1);

const problemAt = (node: TfNode): { operator: string; node: string } => ({ operator: node.op, node: node.name });

/** An operator that is not known may have an effect that the results depend on. */
function afterEffects(results: readonly Value[], effects: readonly Value[]): readonly Value[] {
  const unknown = gapsAmong(effects).filter((gap) => gap.followsEffect || (gap.problem && !gap.problem.reason));
  return unknown.length > 0
    ? [new Gap([...gapsAmong(results), ...unknown], undefined, true)]
    : results.length > 0
      ? results
      : [DONE];
}

class Translator implements Interpreter<Value> {
  readonly #evaluator = new Evaluator();

  constructor(
    private readonly origin: Origin,
    private readonly readVariable: (node: TfNode) => Node,
  ) {}

  outputOf(node: TfNode, results: readonly Value[], index: number): Value {
    return outputOf(problemAt(node), results, index);
  }

  visit(node: TfNode, inputs: readonly Value[], after: readonly Value[], walker: Walker<Value>): readonly Value[] {
    const live = inputs.filter((value) => value !== NOT_TAKEN);
    if (node.op === 'Merge' && live.length > 0) {
      return attempt(problemAt(node), live, () => (live.length === 1 ? live : refuse('more than one live input')));
    }
    if (live.length < inputs.length || after.includes(NOT_TAKEN)) return [NOT_TAKEN];
    if (writesVariable(node)) {
      const reason = `it is stateful: ${quoted(node.op)} (node ${quoted(node.name)}) changes a variable in each call`;
      throw cannotCompile(this.origin, [reason]);
    }
    return afterEffects(this.#resultsOf(node, inputs, walker), after);
  }

  #resultsOf(node: TfNode, inputs: readonly Value[], walker: Walker<Value>): readonly Value[] {
    const problem = problemAt(node);
    const call = (name: string, given: readonly Value[]): readonly Value[] => {
      const { results, effects } = walker.call(name, given);
      return afterEffects(results, effects);
    };
    const callee = walker.calleeOf(node);
    if (callee !== undefined) return call(callee, inputs);
    if (node.op === 'IdentityN') return inputs;
    if (WITHOUT_RESULT.includes(node.op)) return [DONE];
    if (VARIABLE_OPERATORS.includes(node.op)) return attempt(problem, [], () => this.readVariable(node));
    if (node.op === 'Placeholder')
      return attempt(problem, [], () => refuse('no value: the signature does not feed it'));
    if (node.op === 'Switch' || node.op === 'RefSwitch') {
      const taken = this.#truthOf(inputs[1]);
      if (taken !== undefined) return taken ? [NOT_TAKEN, inputs[0]] : [inputs[0], NOT_TAKEN];
      return attempt(problem, inputs, () => refuse('a condition that is not known until a call'));
    }
    if (CONDITIONALS.includes(node.op) && inputs.length > 0) {
      const branch = (truth: boolean): readonly Value[] =>
        call(lookUp(node.attributes, truth ? 'then_branch' : 'else_branch')?.function?.name ?? '', inputs.slice(1));
      const taken = this.#truthOf(inputs[0]);
      return taken === undefined ? eitherBranch(problem, inputs[0], branch(true), branch(false)) : branch(taken);
    }
    const lower = lookUp(LOWERINGS, node.op);
    return attempt(problem, inputs, lower && (() => lower(new TfCall(node, inputs as Node[], this.#evaluator))));
  }

  #truthOf(condition: Value | undefined): boolean | undefined {
    if (!condition || condition instanceof Gap || condition.shape.length > 0) return undefined;
    const value = new Operands([condition], this.#evaluator).knownNumber(0);
    return value === undefined ? undefined : value !== 0;
  }
}

export interface Request {
  /** By the name of the tensor that each stands for. */
  readonly feeds: readonly (readonly [tensor: string, Node])[];
  readonly fetches: readonly (readonly [output: string, tensor: string])[];
  readVariable(node: TfNode): Node;
}

/** Turns the part of a TensorFlow graph that lies between some tensors and others into our own nodes. */
export function translate(graph: TfGraph, origin: Origin, { feeds, fetches, readVariable }: Request): Output[] {
  const fed = new Map(
    feeds.map(([tensor, value]) => {
      const { node, index } = parseReference(tensor);
      return [`${node}:${index}`, value];
    }),
  );
  const tensors = fetches.map(([, tensor]) => tensor);
  const values = new Walker(graph, origin, new Translator(origin, readVariable)).run(tensors, fed);
  return wholeOutputs(origin, new Map(fetches.map(([name], at) => [name, values[at]])));
}
