/** Runs a StableHLO program on the graph's nodes. */

import { assume } from '../../graph/assumptions.js';
import { Evaluator } from '../../graph/evaluate.js';
import { labelled, type Node } from '../../graph/node.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { assumptionsOf } from '../../passes/split-assertions.js';
import { quoted, Refusal, refuse } from '../../refusal.js';
import { memoised } from '../../vocabulary/order.js';
import { countOf, withLength } from '../../vocabulary/shapes.js';
import { floorDivide, isFixed, multiply, provablyAtLeast, type Size, subtract } from '../../vocabulary/size.js';
import { Gap, gapsAmong, type Problem, type Value } from '../common/gaps.js';
import { type Effort, lookUp } from '../common/operands.js';
import { whileLoop } from '../common/while.js';
import { ARITHMETIC } from './arithmetic.js';
import { ARRAYS } from './arrays.js';
import { Dense } from './attributes.js';
import { BITS } from './bits.js';
import type { Block, Operation, Variable } from './bytecode.js';
import { type Context, HloCall, type HloLowerings, type Lowering } from './call.js';
import { chloFunction, recognisedCall } from './functions.js';
import { INDEXING } from './indexing.js';
import { MATRICES } from './matrices.js';
import { PRODUCTS } from './products.js';
import { REDUCTIONS } from './reductions.js';
import { type Item, isComplex, isSplat, itemFrom, itemIn, partsOf } from './values.js';

const unchanged: Lowering = ({ items }) => items;

/** What JAX requires of the free extents. That each is 1 or more is left out, so that an empty batch is no error. */
const shapeAssertion: Lowering = (call) => {
  const message = `${call.attribute('error_message')}`;
  if (/Expected value >= 1 for dimension variable/.test(message)) return [];
  const known = (x: Node): Node => scalar(x.dtype, call.with([x]).size(0));
  const test = call.x.op === 'elementwise' && compute(call.x.operator, ...call.x.inputs.map(known));
  const assumptions = call.knownNumber(0) === 1 ? [] : test && assumptionsOf(test);
  if (call.knownNumber(0) === 0) refuse('extents that the model does not take');
  for (const assumption of assumptions || []) assume(assumption);
  return [];
};

/** By the name of an operation, of a custom call's target, or of a composite. */
export const HLO_OPERATORS: HloLowerings = {
  ...ARITHMETIC,
  ...ARRAYS,
  ...BITS,
  ...INDEXING,
  ...MATRICES,
  ...PRODUCTS,
  ...REDUCTIONS,
  'builtin.unrealized_conversion_cast': unchanged,
  'sdy.sharding_constraint': unchanged,
  Sharding: unchanged,
  shape_assertion: shapeAssertion,
};

type Known = Item | Gap;
/** Gives a variable's value to the operation that reads it. */
type Scope = Map<Variable, (reader: Operation) => Known>;

/** A constant of one number that is larger is no weight, and is not written out. */
const LARGEST_UNIFORM_WEIGHT = 2 ** 16;

/** The layer that the operation is in, as Flax and `jax.named_scope` name it. */
function layerOf({ location }: Operation): string {
  return location.name
    .split('/')
    .slice(0, -1)
    .filter((part) => !/^\w+\(.*\)$/.test(part))
    .join('/');
}

function flattened(values: readonly Known[], variables: readonly Variable[]): Value[] {
  return withLength(values, variables.length, 'values').flatMap((value, at): Value[] =>
    value instanceof Gap
      ? variables[at].type.element.startsWith('complex')
        ? [value, value]
        : [value]
      : partsOf(value),
  );
}

function gathered(parts: readonly Value[], variables: readonly Variable[]): Known[] {
  const left = [...parts];
  return variables.map(({ type }) => {
    const own = left.splice(0, type.element.startsWith('complex') ? 2 : 1);
    return gapsAmong(own.length > 0 ? own : parts)[0] ?? itemFrom(own as Node[]);
  });
}

export class Interpreter {
  readonly #evaluator = new Evaluator();
  readonly #weightNames = new Map<string, number>();

  constructor(
    private readonly functions: ReadonlyMap<string, Operation>,
    private readonly effort: Effort,
  ) {}

  call(name: string, given: readonly Known[]): Known[] {
    const found = this.functions.get(name) ?? refuse(`no function ${quoted(name)}`);
    return this.#run(found.regions[0], given, new Map());
  }

  #run({ parameters, operations }: Block, given: readonly Known[], scope: Scope): Known[] {
    this.effort.spend(operations.length);
    for (const [at, value] of withLength(given, parameters.length, 'arguments').entries())
      scope.set(parameters[at], () => value);
    for (const operation of operations) {
      const operands = operation.operands.map(
        (variable) => scope.get(variable)?.(operation) ?? refuse('a value that is not defined'),
      );
      if (operation.name === 'return') return operands;
      if (operation.name === 'constant') scope.set(operation.results[0], this.#constant(operation));
      else {
        const results = this.effort.nested(() =>
          this.#attempt(operation, () => this.#lower(operation, operands, scope)),
        );
        for (const [at, variable] of operation.results.entries()) scope.set(variable, () => results[at] ?? results[0]);
      }
    }
    return refuse('a region with no result');
  }

  /** A lone gap stands for all results. An operation that has none is there for its effect, so it must not be lost. */
  #attempt(operation: Operation, lower: () => readonly Known[] | undefined): readonly Known[] {
    const { name, attributes, location, results } = operation;
    const problem: Problem = {
      operator: `${attributes.get('call_target_name') ?? name}`,
      node: layerOf(operation),
      place: location.line,
    };
    try {
      const values = labelled(problem.node, lower) ?? [new Gap([], problem)];
      if (results.length === 0 && values.length > 0) refuse('an effect');
      return values[0] instanceof Gap ? values : withLength(values, results.length, 'results');
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (results.length === 0) refuse(`${problem.operator} with ${error.message}`);
      return [new Gap([], { ...problem, reason: error.message })];
    }
  }

  /** JAX keeps equal constants once, so the biases of a new network are all one. Each reader of such gets its own. */
  readonly #constant = memoised((operation: Operation): ((reader: Operation) => Known) => {
    const dense = operation.attributes.get('value');
    const count = dense instanceof Dense ? countOf(dense.type.shape as number[]) : 0;
    const isUniform = dense instanceof Dense && isSplat(dense) && count > 1;
    const isWeight =
      dense instanceof Dense &&
      dense.type.element.startsWith('float') &&
      dense.type.shape.length > 0 &&
      !(isUniform && count > LARGEST_UNIFORM_WEIGHT);
    const read = (reader: Operation): Known =>
      this.#attempt(operation, () => {
        const weight = isWeight
          ? { name: this.#weightName(layerOf(reader)), isParameter: false, isUnmarked: true }
          : undefined;
        return [itemIn(dense instanceof Dense ? dense : refuse('no value'), weight)];
      })[0];
    let shared: Known | undefined;
    return isWeight && isUniform ? memoised(read) : (reader) => (shared ??= read(reader));
  });

  #weightName(layer: string): string {
    const count = this.#weightNames.get(layer) ?? 0;
    this.#weightNames.set(layer, count + 1);
    return `${layer && `${layer}/`}constant_${count}`;
  }

  #lower(operation: Operation, operands: readonly Known[], scope: Scope): readonly Known[] | undefined {
    const { name, attributes } = operation;
    if (name === 'while') return this.#loop(operation, operands, scope);
    if (name === 'case') return this.#branches(operation, operands[0], scope);
    if (name === 'call') return this.#called(`${attributes.get('callee')}`, operands);
    const target = `${attributes.get('call_target_name') ?? (name === 'composite' ? attributes.get('name') : name)}`;
    const lowering = lookUp(HLO_OPERATORS, target.replace(/^lapack_[sd]/, 'lapack_'));
    const gaps = gapsAmong(operands);
    if (name === 'composite' && !lowering) {
      const [x] = operands;
      const whole = operands.length === 1 && !(x instanceof Gap) && !isComplex(x) && chloFunction(target, x);
      return whole ? [whole] : this.call(`${attributes.get('decomposition')}`, operands);
    }
    if (!lowering) return undefined;
    if (gaps.length > 0) return [new Gap(gaps)];
    const run: Context['run'] = (body, given) => {
      const results = typeof body === 'string' ? this.call(body, given) : this.#run(body, given, scope);
      return gapsAmong(results).length === 0 ? (results as Item[]) : refuse('a region that cannot be compiled');
    };
    return [lowering(new HloCall(operation, operands as Item[], { evaluator: this.#evaluator, run }))].flat();
  }

  #called(name: string, operands: readonly Known[]): Known[] {
    const whole = this.#onExtents(name, operands);
    if (whole) return [whole];
    const results = this.call(name, operands);
    const areReal = (items: readonly Known[]): items is Node[] => items.length > 0 && items.every((x) => 'op' in x);
    const again = (others: readonly Node[]): Node => this.call(name, others)[0] as Node;
    return areReal(operands) && areReal(results) ? recognisedCall(name, operands, results, again) : results;
  }

  /** JAX divides free extents by functions that look at their signs, which a size does not tell. */
  #onExtents(name: string, operands: readonly Known[]): Node | undefined {
    const [kind] = name.match(/^(floor_divide|remainder)(?=(_\d+)?$)/) ?? [];
    const sizeOf = (x: Known | undefined): Size | undefined =>
      kind && x && 'op' in x && x.shape.length === 0 ? this.#evaluator.valueOf(x)?.elements[0] : undefined;
    const [top, bottom] = operands.slice(-2).map(sizeOf);
    if (
      top === undefined ||
      bottom === undefined ||
      (isFixed(top) && isFixed(bottom)) ||
      !provablyAtLeast(bottom, 0) ||
      bottom === 0
    )
      return undefined;
    const { dtype } = operands.at(-1) as Node;
    const resultFor = (a: Size, b: Size): Size =>
      kind === 'remainder' ? subtract(a, multiply(floorDivide(a, b), b)) : floorDivide(a, b);
    const [tried] = this.call(name, [...operands.slice(0, -2), scalar(dtype, -7), scalar(dtype, 4)]);
    return sizeOf(tried) === resultFor(-7, 4) ? scalar(dtype, resultFor(top, bottom)) : undefined;
  }

  #loop({ regions, results }: Operation, operands: readonly Known[], scope: Scope): Known[] {
    const [condition, body] = withLength(regions, 2, 'regions');
    const holds = (states: readonly Value[]): Value =>
      flattened(this.#run(condition, gathered(states, results), scope), [{ type: { element: 'bool', shape: [] } }])[0];
    const starts = flattened(operands, results);
    const finals = whileLoop<Node>({
      starts,
      enters: holds(starts),
      hasOneTest: true,
      body: (states) => {
        const nexts = flattened(this.#run(body, gathered(states, results), scope), results);
        return { nexts, goesOn: holds(nexts) };
      },
    });
    return gathered(finals, results);
  }

  /** An index that is out of range takes the last branch. Unless it is known, all branches run and one is kept. */
  #branches({ regions, results }: Operation, index: Known | undefined, scope: Scope): Known[] {
    if (index instanceof Gap) return [index];
    const [place, last] = [partsOf(index ?? refuse('no index'))[0], regions.at(-1) ?? refuse('no branches')];
    const known = this.#evaluator.valueOf(place)?.elements[0];
    if (known !== undefined && isFixed(known)) return this.#run(regions[known] ?? last, [], scope);
    const valuesOf = (branch: Block): Value[] => flattened(this.#run(branch, [], scope), results);
    const kept = regions.slice(0, -1).reduce((others, branch, at) => {
      const isTaken = compute('equal', place, at);
      return valuesOf(branch).map((value, part) => {
        const gaps = gapsAmong([value, others[part]]);
        return gaps.length > 0
          ? new Gap(gaps)
          : value === others[part]
            ? value
            : select(isTaken, value as Node, others[part] as Node);
      });
    }, valuesOf(last));
    return gathered(kept, results);
  }
}
