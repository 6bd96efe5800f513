/** Random numbers come from the engine's own generator, so they have TensorFlow's distribution, and not its values. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { compute, map } from '../../graph/ops/elementwise.js';
import { uniform } from '../../graph/ops/random.js';
import { ancestorsOf } from '../../graph/rewrite.js';
import { categorical, normal } from '../../layers/random.js';
import { call, less, minus, times, where, X, Y, Z } from '../../vocabulary/formula.js';
import { postOrder } from '../../vocabulary/order.js';
import { range, type Shape } from '../../vocabulary/shapes.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { Gap, gapsAmong, type Problem } from '../common/gaps.js';
import type { Lowerings } from '../common/operands.js';
import type { TfCall } from './call.js';
import type { TfNode } from './schema.js';
import { isNode, type TfValue } from './values.js';

/** The state of one of Keras's or TensorFlow's generators. Only the seed of a draw may depend on it. */
export class GeneratorState extends Gap {
  constructor(problem: Problem) {
    super([], { ...problem, reason: "a random generator's state as a number" });
  }
}

export function isGenerator(node: TfNode): boolean {
  return node.op === 'RngReadAndSkip' || (node.op === 'VarHandleOp' && /seed_generator_state(_\d+)?$/.test(node.name));
}

/** After this many draws beyond 2, which is once in five million, any number within will do. */
const REDRAWS = 5;

function truncatedNormal(dtype: PlanDType, shape: Shape): Node {
  return range(0, REDRAWS).reduce(
    (instead) => map(where(less(call('abs', X), 2), X, Y), [normal(dtype, shape), instead]),
    map(minus(times(X, 4), 2), [uniform(dtype, shape)]),
  );
}

function uniformIntegers(call: TfCall): Node {
  const [low, high] = [1, 2].map((at) => cast(call.input(at), 'float64'));
  const offset = cast(map(times(X, minus(Z, Y)), [uniform('float64', call.shape(0)), low, high]), 'int64');
  return cast(compute('add', offset, cast(call.input(1), 'int64')), call.input(1).dtype);
}

const drawing =
  (draw: (dtype: PlanDType, shape: Shape) => Node) =>
  (call: TfCall): Node =>
    draw(call.type('dtype', 'float32'), call.shape(0));

export const RANDOM: Lowerings<TfCall> = {
  Multinomial: (call) => cast(categorical(call.x, call.size(1)), call.type('output_dtype', 'int64')),
  RandomStandardNormal: drawing(normal),
  RandomUniform: drawing(uniform),
  RandomUniformInt: uniformIntegers,
  TruncatedNormal: drawing(truncatedNormal),
};

/** For each stateless operator: the one that it is without its seed, the seed's place, and its number of operands. */
export const SEEDED: Readonly<Record<string, readonly [op: string, at: number, count: number]>> = {
  StatelessMultinomial: ['Multinomial', 2, 1],
  StatelessRandomNormal: ['RandomStandardNormal', 1, 1],
  StatelessRandomNormalV2: ['RandomStandardNormal', 1, 3],
  StatelessRandomUniform: ['RandomUniform', 1, 1],
  StatelessRandomUniformInt: ['RandomUniformInt', 1, 1],
  StatelessRandomUniformIntV2: ['RandomUniformInt', 1, 3],
  StatelessRandomUniformV2: ['RandomUniform', 1, 3],
  StatelessTruncatedNormal: ['TruncatedNormal', 1, 1],
  StatelessTruncatedNormalV2: ['TruncatedNormal', 1, 3],
};

/** These turn a seed into a key and a counter, for which the seed itself stands here. */
export const SEED_SPLITTERS = [
  'StatelessRandomGetAlg',
  'StatelessRandomGetKeyCounter',
  'StatelessRandomGetKeyCounterAlg',
];

/** True if the seed is another in each call. Any other asks for numbers that only TensorFlow can give. */
export function isFresh(seed: TfValue | undefined): boolean {
  if (isNode(seed)) return ancestorsOf([seed]).some(({ op }) => op === 'random');
  return postOrder(gapsAmong([seed]), (gap) => gap.causes).some((gap) => gap instanceof GeneratorState);
}
