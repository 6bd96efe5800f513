import { TensorbridgeError } from '../../../errors.js';
import { labelled, type Node, type Output } from '../../graph/node.js';
import { select } from '../../graph/ops/elementwise.js';
import { reshape } from '../../graph/ops/reshape.js';
import { DamagedModel, quoted, Refusal, refuse } from '../../refusal.js';
import { postOrder } from '../../vocabulary/order.js';
import { sameSizes } from '../../vocabulary/size.js';
import { checkSqueezed } from './squeeze.js';

interface Problem {
  readonly operator: string;
  readonly node: string;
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
export function attempt(
  problem: Problem,
  inputs: readonly unknown[],
  lower: (() => Value | readonly Value[]) | undefined,
): readonly Value[] {
  const causes = gapsAmong(inputs);
  if (!lower || causes.length > 0) return [new Gap(causes, lower ? undefined : problem)];
  try {
    const results = [labelled(problem.node, lower)].flat();
    checkSqueezed(
      inputs as (Node | undefined)[],
      results.filter((result): result is Node => !(result instanceof Gap)),
    );
    return results;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [new Gap([], { ...problem, reason: error.message })];
  }
}

/** One output of a node, where a lone gap stands for all of them. */
export function outputOf(problem: Problem, results: readonly Value[], index: number): Value {
  const [first] = results;
  return results[index] ?? (first instanceof Gap ? first : new Gap([], { ...problem, reason: `its output ${index}` }));
}

/** The results of a conditional that only a call can decide: both branches run, and one is kept. */
export function eitherBranch(
  problem: Problem,
  condition: Value,
  taken: readonly Value[],
  other: readonly Value[],
): Value[] {
  const choose = (whereTrue: Node, whereFalse: Node | undefined): Node =>
    whereFalse && sameSizes(whereTrue.shape, whereFalse.shape)
      ? select(reshape(condition as Node, []), whereTrue, whereFalse)
      : refuse('branches whose results differ in shape');
  return taken.flatMap((value, at) =>
    attempt(problem, [condition, value, other[at]], () => choose(value as Node, other[at] as Node | undefined)),
  );
}

export interface Origin {
  readonly path: string;
  /** The back end that runs the model as it is. */
  readonly runtime: 'TensorFlow' | 'ONNX Runtime' | 'LibTorch';
}

export function cannotCompile({ path, runtime }: Origin, reasons: readonly string[]): TensorbridgeError {
  const remedy = `Load the model itself in place of a plan: the ${runtime} back end needs no compiling.`;
  const lines = reasons.map((reason) => `  ${reason}`);
  return new TensorbridgeError([`the native engine cannot run ${quoted(path)}:`, ...lines, remedy].join('\n'));
}

const MOST_REASONS = 20;

function describe(problems: readonly Problem[]): string[] {
  const name = (operator: string): string => (/^[\w.]{1,80}$/.test(operator) ? operator : quoted(operator));
  const missing = [...new Set(problems.filter(({ reason }) => !reason).map(({ operator }) => name(operator)))].sort();
  const uses = new Map<string, string>();
  for (const { operator, node, reason } of problems) {
    const use = `${name(operator)} with ${reason}`;
    if (reason && !uses.has(use)) uses.set(use, `it cannot do ${use}${node && ` (node ${quoted(node)})`}`);
  }
  const lacks = `it lacks the operator${missing.length > 1 ? 's' : ''} ${missing.join(', ')}`;
  const more = uses.size > MOST_REASONS ? [`and ${uses.size - MOST_REASONS} more`] : [];
  return [...(missing.length > 0 ? [lacks] : []), ...[...uses.values()].slice(0, MOST_REASONS), ...more];
}

/** The outputs, or an error that names everything in their way. */
export function wholeOutputs(origin: Origin, values: ReadonlyMap<string, Value>): Output[] {
  const gaps = postOrder(gapsAmong([...values.values()]), (gap) => gap.causes);
  if (gaps.length > 0) throw cannotCompile(origin, describe(gaps.flatMap((gap) => gap.problem ?? [])));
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
