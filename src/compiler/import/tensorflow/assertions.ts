/** `Assert`, which all of `tf.debugging` comes down to, and the operators that check what passes through them. */

import { assumeEqual } from '../../graph/assumptions.js';
import { assertThat } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { compute } from '../../graph/ops/elementwise.js';
import { quoted } from '../../refusal.js';
import { withLength } from '../../vocabulary/shapes.js';
import { assertValue, attempt, Gap, gapsAmong, type Problem } from '../common/gaps.js';
import { type Lowerings, lookUp } from '../common/operands.js';
import { toText } from '../common/protobuf.js';
import type { TfCall } from './call.js';
import type { TfNode } from './schema.js';
import { extentsOf } from './tensors.js';
import { DONE, type TfValue, tensorOrGap } from './values.js';

/** Only an assertion can use it, as its message. */
export class Text extends Gap {
  constructor(
    problem: Problem,
    readonly parts: readonly string[],
  ) {
    super([], { ...problem, reason: 'the type string' });
  }
}

export function textOf({ op, attributes }: TfNode, problem: Problem): Text | undefined {
  const template = op === 'StringFormat' ? lookUp(attributes, 'template')?.text : undefined;
  const strings = template ? [template] : op === 'Const' ? lookUp(attributes, 'value')?.tensor?.strings : undefined;
  return strings?.length ? new Text(problem, strings.map(toText)) : undefined;
}

/** What a Switch gives if only a call can decide it. That is how TensorFlow 1 guards an assertion. */
export class Switched extends Gap {
  constructor(
    problem: Problem,
    readonly value: TfValue,
    readonly test: TfValue,
    readonly isTrueSide: boolean,
  ) {
    super(gapsAmong([value, test]), { ...problem, reason: 'a condition that is not known until a call' });
  }
}

/** The message is the text among the data, without the labels of tensors that TensorFlow would print after it. */
export function assertion(problem: Problem, [test = DONE, ...data]: readonly TfValue[]): void {
  const plain = (value: TfValue): TfValue => (value instanceof Switched ? plain(value.value) : value);
  const parts = data.map(plain).flatMap((value) => (value instanceof Text ? value.parts : []));
  const words = parts
    .filter((part) => !/^\w \(.*\) = $/.test(part))
    .join(' ')
    .trim()
    .replace(/:$/, '');
  let holds = tensorOrGap(problem, plain(test));
  for (let guarded = test; guarded instanceof Switched; guarded = guarded.value) {
    const [own, guard, { isTrueSide }] = [holds, tensorOrGap(problem, plain(guarded.test)), guarded];
    [holds] = attempt(problem, [own, guard], () =>
      compute('or', isTrueSide ? compute('not', guard as Node) : (guard as Node), own as Node),
    );
  }
  assertValue(holds, words || `the assertion ${quoted(problem.node)} does not hold`);
}

function checkNumerics(call: TfCall): Node {
  assertThat(compute('isFinite', call.x), `${call.text('message', '')}: a tensor has NaN or infinite values`);
  return call.x;
}

function ensureShape(call: TfCall): Node {
  const shape = call.attribute('shape')?.shape;
  if (!shape || shape.unknownRank) return call.x;
  for (const [axis, extent] of withLength(extentsOf(shape), call.x.shape.length, 'axes').entries()) {
    if (extent >= 0) assumeEqual(call.x.shape[axis], extent);
  }
  return call.x;
}

export const CHECKS: Lowerings<TfCall> = {
  CheckNumerics: checkNumerics,
  CheckNumericsV2: checkNumerics,
  EnsureShape: ensureShape,
};
