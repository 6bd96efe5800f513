import { inTrainingMode } from '../../graph/effects.js';
import { Evaluator } from '../../graph/evaluate.js';
import type { Node, Output } from '../../graph/node.js';
import { quoted, refuse } from '../../refusal.js';
import { repeated } from '../../vocabulary/shapes.js';
import {
  cannotCompile,
  eitherBranch,
  Gap,
  gapsAmong,
  type Origin,
  outputOf,
  type Value,
  wholeOutputs,
} from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { SHARED } from '../common/operators.js';
import { toText } from '../common/protobuf.js';
import { trial } from '../common/while.js';
import { callModule } from '../stablehlo/program.js';
import { ARRAYS } from './arrays.js';
import { assertion, CHECKS, Switched, textOf } from './assertions.js';
import { TfCall, type TfLowerings } from './call.js';
import { COMPLEX, ON_COMPLEX } from './complex.js';
import { inDeterminantGradient } from './determinant-gradient.js';
import { DILATION } from './dilation.js';
import { FRAME_OPERATORS, withoutFrames } from './frames.js';
import { GRADIENTS } from './gradients.js';
import { INDEXING } from './indexing.js';
import { LISTS, ON_LISTS } from './lists.js';
import { MATH } from './math.js';
import { MATRICES } from './matrices.js';
import { GeneratorState, isFresh, isGenerator, RANDOM, SEED_SPLITTERS, SEEDED } from './random.js';
import type { TfGraph, TfNode } from './schema.js';
import { ASSIGNMENTS, assignmentBy, Variables } from './state.js';
import { asTensor, Complex, DONE, Handle, isNode, type TfValue, tensorOrGap, tryTo, type Whole } from './values.js';
import { VARIABLE_OPERATORS } from './variables.js';
import { type Interpreter, tensorKey, Walker, writesVariable } from './walk.js';
import { runWhile } from './while.js';
import { WINDOWS } from './windows.js';

const LOWERINGS: TfLowerings = {
  ...SHARED,
  ...MATH,
  ...ARRAYS,
  ...CHECKS,
  ...WINDOWS,
  ...DILATION,
  ...INDEXING,
  ...MATRICES,
  ...GRADIENTS,
  ...COMPLEX,
  ...LISTS,
  ...RANDOM,
};

/** These have no result that a model can use. A plan does not print. */
const WITHOUT_RESULT = ['NoOp', 'Assert', 'PrintV2', 'DisableCopyOnRead'];
const CONDITIONALS = ['If', 'StatelessIf'];
const LOOPS = ['While', 'StatelessWhile'];
/** These give their operands, of whatever kind. */
const PASSING = ['Identity', 'IdentityN', 'ReadVariableOp'];

/** Every operator that is known, for the manual. */
export const TENSORFLOW_OPERATORS = [
  ...new Set([...Object.keys({ ...LOWERINGS, ...SEEDED }), ...PASSING]),
  ...SEED_SPLITTERS,
  ...LOOPS,
  ...FRAME_OPERATORS,
  ...WITHOUT_RESULT,
  ...CONDITIONALS,
  ...VARIABLE_OPERATORS,
  ...ASSIGNMENTS,
  ...['Merge', 'PartitionedCall', 'Placeholder', 'RefSwitch', 'RngReadAndSkip', 'StatefulPartitionedCall', 'Switch'],
  'XlaCallModule',
].sort();

/** What the branch that a Switch does not take computes. */
const NOT_TAKEN = new Gap([], { operator: 'Switch', node: '', reason: 'an output that is on the branch not taken' });

/** In TensorFlow 1, an `Identity` of a variable reads it. */
const isRead = ({ op, attributes }: TfNode): boolean =>
  op === 'ReadVariableOp' || (op === 'Identity' && lookUp(attributes, 'T')?.type !== RESOURCE);
const RESOURCE = 20;

const problemAt = (node: TfNode): { operator: string; node: string } => ({ operator: node.op, node: node.name });

/** An operator that is not known may have an effect that the results depend on. */
function afterEffects(results: readonly TfValue[], effects: readonly TfValue[]): readonly TfValue[] {
  const unknown = gapsAmong(effects).filter((gap) => gap.followsEffect || (gap.problem && !gap.problem.reason));
  if (unknown.length > 0) return [new Gap([...gapsAmong(results), ...unknown], undefined, true)];
  return results.length > 0 ? results : [DONE];
}

function loweringOf(op: string, inputs: readonly TfValue[]): TfLowerings[string] | undefined {
  const compound = inputs.find((value) => !isNode(value) && !(value instanceof Gap));
  return (compound && lookUp(compound instanceof Complex ? ON_COMPLEX : ON_LISTS, op)) ?? lookUp(LOWERINGS, op);
}

/** jax2tf keeps JAX's whole program in one node. */
function fromJax(origin: Origin, call: TfCall): Node[] {
  const textsOf = (name: string): string[] => call.attribute(name)?.list?.texts.map(toText) ?? [];
  if (textsOf('dim_args_spec').length > 0 || call.flag('has_token_input_output'))
    refuse('tokens, or extents as arguments');
  return callModule(
    origin,
    call.read('module', ({ text }) => text),
    textsOf('platforms'),
    call.values.map(asTensor),
  );
}

class Translator implements Interpreter<TfValue> {
  readonly #evaluator = new Evaluator();

  constructor(
    private readonly origin: Origin,
    private readonly readVariable: (node: TfNode) => Whole,
    private readonly variables: Variables,
  ) {}

  outputOf(node: TfNode, results: readonly TfValue[], index: number): TfValue {
    return outputOf(problemAt(node), results, index);
  }

  visit(
    node: TfNode,
    inputs: readonly TfValue[],
    after: readonly TfValue[],
    walker: Walker<TfValue>,
  ): readonly TfValue[] {
    const live = inputs.filter((value) => value !== NOT_TAKEN);
    if (node.op === 'Merge' && live.length > 0) {
      return tryTo(problemAt(node), live, () =>
        live.length === 1 ? (live as Whole[]) : refuse('more than one live input'),
      );
    }
    if (live.length < inputs.length || after.includes(NOT_TAKEN)) return [NOT_TAKEN];
    if (isGenerator(node)) return [new GeneratorState(problemAt(node))];
    if (writesVariable(node)) return this.#assign(node, inputs);
    return afterEffects(this.#resultsOf(node, inputs, walker), after);
  }

  #assign(node: TfNode, given: readonly TfValue[]): readonly TfValue[] {
    const [[target], problem] = [given, problemAt(node)];
    if (target instanceof GeneratorState) return [DONE];
    if (!(target instanceof Handle))
      throw cannotCompile(this.origin, [`it cannot tell what ${quoted(node.name)} assigns`]);
    const [value] = this.#lower(
      node,
      given.map((own) => this.variables.read(own)),
      assignmentBy(node.op, LOWERINGS),
    );
    this.variables.assign(target, tensorOrGap(problem, value));
    return [target];
  }

  #resultsOf(node: TfNode, given: readonly TfValue[], walker: Walker<TfValue>): readonly TfValue[] {
    const [problem, { variables }] = [problemAt(node), this];
    const inputs = given.map((own) => variables.read(own));
    const call = (name: string, operands: readonly TfValue[]): readonly TfValue[] => {
      const { results, effects } = walker.call(name, operands);
      return afterEffects(results, effects);
    };
    const callee = walker.calleeOf(node);
    if (callee !== undefined) return call(callee, given);
    // A body or a branch takes and gives the variables' values, and then its own.
    const [count, starts] = [variables.values.length, [...variables.values, ...given]];
    const enter = (values: readonly TfValue[]): readonly TfValue[] => {
      variables.values = values.slice(0, count);
      return values.slice(count);
    };
    const callOwn = (attribute: string, values: readonly TfValue[]): readonly TfValue[] => {
      const results = call(lookUp(node.attributes, attribute)?.function?.name ?? '', enter(values));
      return [...variables.values, ...results];
    };
    if (PASSING.includes(node.op) && inputs.length > 0)
      return given[0] instanceof Handle && isRead(node) ? inputs : given;
    if (LOOPS.includes(node.op)) {
      const whole = (values: readonly TfValue[], from = 0): TfValue[] =>
        starts.map((_, at) => values[at] ?? outputOf(problem, values.slice(from), at));
      const condition = (values: readonly TfValue[]): Value => {
        const results = callOwn('cond', values);
        if (variables.values.some((value, at) => value !== values[at])) refuse('a condition that assigns a variable');
        return tensorOrGap(problem, results[count]);
      };
      const body = (values: readonly TfValue[]): TfValue[] => whole(callOwn('body', values), count);
      return enter(whole(tryTo(problem, [], () => runWhile(starts, condition, body))));
    }
    if (SEED_SPLITTERS.includes(node.op)) return repeated(inputs[0] ?? DONE, 3);
    const seeded = lookUp(SEEDED, node.op);
    if (seeded) {
      const [op, at, seeds] = seeded;
      if (isFresh(inputs[at])) return this.#resultsOf({ ...node, op }, inputs.toSpliced(at, seeds), walker);
      return tryTo(problem, inputs, () => refuse('a seed of its own, whose numbers only TensorFlow can give'));
    }
    const text = textOf(node, problem);
    if (text) return [text];
    if (node.op === 'Assert') assertion(problem, inputs);
    if (WITHOUT_RESULT.includes(node.op)) return [DONE];
    if (VARIABLE_OPERATORS.includes(node.op))
      return tryTo(problem, [], () => this.readVariable(node)).map((own) =>
        own instanceof Gap ? own : variables.handleOf(own),
      );
    if (node.op === 'Placeholder') return tryTo(problem, [], () => refuse('no value: the signature does not feed it'));
    if (node.op === 'Switch' || node.op === 'RefSwitch') {
      const taken = isNode(inputs[1]) ? this.#evaluator.valueOf(inputs[1])?.elements[0] : undefined;
      if (taken !== undefined) return taken ? [NOT_TAKEN, given[0]] : [given[0], NOT_TAKEN];
      return [false, true].map((side) => new Switched(problem, inputs[0] ?? DONE, inputs[1] ?? DONE, side));
    }
    if (CONDITIONALS.includes(node.op) && inputs.length > 0) {
      const branch = (holds: boolean): readonly TfValue[] =>
        callOwn(holds ? 'then_branch' : 'else_branch', starts.toSpliced(count, 1));
      return enter(eitherBranch(problem, inputs[0], this.#evaluator, branch));
    }
    const lower =
      node.op === 'XlaCallModule' ? (own: TfCall) => fromJax(this.origin, own) : loweringOf(node.op, inputs);
    const results = inDeterminantGradient(node, problem, inputs) ?? this.#lower(node, inputs, lower);
    // TensorFlow has no operator for dropout, but it and Keras name the scope of its draw.
    if (node.op === 'RandomUniform' && /(^|\/)(stateless_)?dropout(_\d+)?\//.test(node.name) && isNode(results[0]))
      inTrainingMode(`dropout ${quoted(node.name)}`, results[0]);
    return results;
  }

  #lower(node: TfNode, inputs: readonly TfValue[], lower?: TfLowerings[string]): readonly TfValue[] {
    return tryTo(problemAt(node), inputs, lower && (() => lower(new TfCall(node, inputs as Whole[], this.#evaluator))));
  }
}

interface Request {
  /** By the name of the tensor that each stands for. */
  readonly feeds: readonly (readonly [tensor: string, Node])[];
  readonly fetches: readonly (readonly [output: string, tensor: string])[];
  readVariable(node: TfNode): Whole;
}

/** Turns the part of a TensorFlow graph that lies between some tensors and others into our own nodes. */
export function translate(graph: TfGraph, origin: Origin, { feeds, fetches, readVariable }: Request): Output[] {
  const fed = new Map<string, TfValue>(feeds.map(([tensor, value]) => [tensorKey(tensor), value]));
  const tensors = fetches.map(([, tensor]) => tensor);
  const [plain, assigned] = [withoutFrames(graph), [] as Whole[]];
  for (;;) {
    const variables = new Variables([...assigned]);
    const run = trial(() =>
      new Walker(plain, origin, new Translator(origin, readVariable, variables)).run(tensors, fed),
    );
    assigned.push(...variables.unforeseen);
    if (variables.unforeseen.size > 0) continue;
    const values = run
      .adopt()
      .map((value, at) => tensorOrGap({ operator: 'output', node: fetches[at][0] }, variables.read(value)));
    return wholeOutputs(origin, new Map(fetches.map(([name], at) => [name, values[at]])), variables.finish());
  }
}
