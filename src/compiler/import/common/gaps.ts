import { TensorbridgeError } from '../../../errors.js';
import { assertThat, cannotAssert, whenever, withEffects } from '../../graph/effects.js';
import type { Evaluator } from '../../graph/evaluate.js';
import { labelled, type Node, type Output } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { reshape } from '../../graph/ops/reshape.js';
import { DamagedModel, quoted, Refusal, refuse } from '../../refusal.js';
import { postOrder } from '../../vocabulary/order.js';
import { sameSizes } from '../../vocabulary/size.js';
import { checkSqueezed } from './squeeze.js';

export interface Problem {
  readonly operator: string;
  readonly node: string;
  /** The layer or the line of the user's source that it came from, if the file says. */
  readonly place?: string;
  /** Why this use of an operator cannot be compiled. Without it, the operator is missing altogether. */
  readonly reason?: string;
}

/** Stands for a value that cannot be compiled, so that an import can go on and name all that is missing. */
export class Gap {
  /** It runs after a missing operator, whose side effect it may depend on. */
  readonly followsEffect: boolean;

  constructor(
    readonly causes: readonly Gap[],
    readonly problem?: Problem,
    followsEffect = false,
  ) {
    this.followsEffect = followsEffect || causes.some((cause) => cause.followsEffect);
  }
}

export type Value = Node | Gap;

export function gapsAmong(values: readonly unknown[]): Gap[] {
  return values.filter((value) => value instanceof Gap);
}

/** Runs `lower` if there is one and its inputs are whole. The result is a lone gap otherwise, or if it refuses. */
export function attempt<Item extends object = Node>(
  problem: Problem,
  inputs: readonly unknown[],
  lower: (() => Item | Gap | readonly (Item | Gap)[]) | undefined,
): readonly (Item | Gap)[] {
  const causes = gapsAmong(inputs);
  if (!lower || causes.length > 0) return [new Gap(causes, lower ? undefined : problem)];
  try {
    const results = [labelled(problem.node, lower)].flat() as (Item | Gap)[];
    checkSqueezed(inputs as Node[], results.filter((result) => !(result instanceof Gap)) as Node[]);
    return results;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [new Gap([], { ...problem, reason: error.message })];
  }
}

/** One output of a node, where a lone gap stands for all of them. */
export function outputOf<Item>(problem: Problem, results: readonly Item[], index: number): Item | Gap {
  const [first] = results;
  return results[index] ?? (first instanceof Gap ? first : new Gap([], { ...problem, reason: `its output ${index}` }));
}

/** The results of a conditional. If only a call can decide it, both branches run, and one is kept. */
export function eitherBranch<Item extends object>(
  problem: Problem,
  test: Item | Gap,
  evaluator: Evaluator,
  branch: (holds: boolean) => readonly (Item | Gap)[],
): readonly (Item | Value)[] {
  const nodeOf = (item: Item | Gap | undefined): Node =>
    item && 'op' in item ? (item as unknown as Node) : refuse('a condition or a result that is no real tensor');
  const [condition] = attempt(problem, [test], () => cast(reshape(nodeOf(test), []), 'bool'));
  const known = condition instanceof Gap ? undefined : evaluator.valueOf(condition)?.elements[0];
  if (known !== undefined) return branch(known !== 0);
  const [taken, other] = [true, false].map((holds) => {
    if (!(condition instanceof Gap))
      return whenever(holds ? condition : compute('not', condition), () => branch(holds));
    const [results, effects] = withEffects(() => branch(holds));
    if (effects.some(({ kind }) => kind === 'assertion' || kind === 'unchecked')) assertValue(condition, '');
    return results;
  });
  const choose = (whereTrue: Node, whereFalse: Node): Node =>
    sameSizes(whereTrue.shape, whereFalse.shape)
      ? select(condition as Node, whereTrue, whereFalse)
      : refuse('branches whose results differ in shape');
  return taken.map((value, at) => {
    if (value === other[at]) return value;
    return attempt(problem, [condition, value, other[at]], () => choose(nodeOf(value), nodeOf(other[at])))[0];
  });
}

export interface Origin {
  readonly path: string;
  /** The back end that runs the model as it is. */
  readonly runtime: 'TensorFlow' | 'ONNX Runtime' | 'LibTorch';
  /** What to do instead, if that back end cannot load this very file. */
  readonly remedy?: string;
}

/** The model may be sound, but the compiler cannot take it. */
export class CannotCompile extends TensorbridgeError {}

export function cannotCompile(origin: Origin, reasons: readonly string[]): TensorbridgeError {
  const { path, runtime } = origin;
  const remedy =
    origin.remedy ?? `Load the model itself in place of a plan: the ${runtime} back end needs no compiling.`;
  const lines = reasons.map((reason) => `  ${reason}`);
  return new CannotCompile([`the native engine cannot run ${quoted(path)}:`, ...lines, remedy].join('\n'));
}

const MOST_REASONS = 20;

function placeOf({ node, place }: Problem): string {
  return [node && `node ${quoted(node)}`, place && `from ${quoted(place)}`].filter(Boolean).join(', ');
}

function limited(lines: readonly string[]): string[] {
  const more = lines.length - MOST_REASONS;
  return more > 0 ? [...lines.slice(0, MOST_REASONS), `and ${more} more`] : [...lines];
}

/** The items by key. One may have several keys, or none. */
export function grouped<Item>(items: readonly Item[], keysOf: (item: Item) => readonly string[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) for (const key of keysOf(item)) groups.get(key)?.push(item) ?? groups.set(key, [item]);
  return groups;
}

function describe(problems: readonly Problem[]): string[] {
  const name = (operator: string): string => (/^[\w.:]{1,80}$/.test(operator) ? operator : quoted(operator));
  const missing = grouped(problems, ({ operator, reason }) => (reason ? [] : [name(operator)]));
  const forms = grouped(problems, ({ operator, reason }) => (reason ? [`${name(operator)} with ${reason}`] : []));
  const uses = [...forms].map(([use, [first]]) => `it cannot do ${use}${placeOf(first) && ` (${placeOf(first)})`}`);
  const operators = [...missing.keys()].sort();
  const places = operators.flatMap((operator) => {
    const [first, ...others] = missing.get(operator) as Problem[];
    const more = others.length > 0 ? `, and ${others.length} more` : '';
    return placeOf(first) ? [`  ${operator}: ${placeOf(first)}${more}`] : [];
  });
  const lacks = `it lacks the operator${operators.length > 1 ? 's' : ''} ${operators.join(', ')}`;
  return [...(operators.length > 0 ? [lacks] : []), ...limited(places), ...limited(uses)];
}

function reasonsFor(values: readonly Value[]): string[] {
  return describe(postOrder(gapsAmong(values), (gap) => gap.causes).flatMap((gap) => gap.problem ?? []));
}

export function assertValue(holds: Value, message: string): void {
  if (holds instanceof Gap) cannotAssert(reasonsFor([holds])[0]);
  else assertThat(holds, message);
}

/** The outputs, or an error that names everything in their way. */
export function wholeOutputs(
  origin: Origin,
  values: ReadonlyMap<string, Value>,
  others: readonly Gap[] = [],
): Output[] {
  const gaps = gapsAmong([...values.values(), ...others]);
  if (gaps.length > 0) throw cannotCompile(origin, reasonsFor(gaps));
  return [...values].map(([name, node]) => ({ name, node: node as Node }));
}

/** Each node after its sources. A cycle means that the file is damaged. */
export function inRunOrder<Item>(origin: Origin, roots: readonly Item[], sourcesOf: (item: Item) => Item[]): Item[] {
  try {
    return postOrder(roots, sourcesOf);
  } catch (error) {
    throw error instanceof Refusal ? new DamagedModel(origin.path, error.message) : error;
  }
}
