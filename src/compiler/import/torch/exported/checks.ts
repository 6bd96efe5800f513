/** What a program asserts, and the signs that it was exported in training mode. */

import { assertThat, cannotAssert, inTrainingMode } from '../../../graph/effects.js';
import { cast } from '../../../graph/ops/cast.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { quoted, refuse } from '../../../refusal.js';
import { Gap } from '../../common/gaps.js';
import { tensorsIn, type Value } from '../common/interpreter.js';
import { Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { Condition } from '../python/values.js';
import { demand, isNominal } from './extents.js';
import type { Body, Statement } from './schema.js';

/** They check what export has checked, or what an assertion beside them does. */
export const NEEDLESS = /^(_assert_tensor_metadata|sym_constrain_range(_for_size)?|_print)$/;
export const ASSERTIONS = /^(_assert_(async|scalar)|_linalg_check_errors)$/;

/** Export adds such an assertion wherever a mask selects, and it holds of any count. */
function isOfAnyCount(text: string, { statements, integers }: Body): boolean {
  const [, symbol] =
    /^Runtime assertion failed for expression (?:Eq\()?(u\d+)(?: >= 0| <= [^0].*|, u\d+\)) on/.exec(text) ?? [];
  const isCount = ({ target, outputs: [size] }: Statement): boolean =>
    target.includes('sym_size') &&
    size?.kind === 'name' &&
    `${integers.get(size.name)}`.startsWith(`Symbol('${symbol}'`);
  return symbol !== undefined && statements.some(isCount);
}

/** The file keeps the model's own words for `_assert_async`, and only the condition of `torch._check`. */
export function check({ target, line }: Statement, [truth, words]: readonly unknown[], body: Body): null {
  const [isInfo, text] = [target.includes('_linalg'), typeof words === 'string' ? words : 'an assertion failed'];
  const said = isInfo ? `${text}: a matrix is singular, or not positive definite` : text.replace(/ on node '\w+'$/, '');
  const message = line ? `${said} (${line})` : said;
  if (isOfAnyCount(text, body)) return null;
  if (truth === false) refuse('a condition that these sizes do not meet');
  if (truth instanceof Gap) {
    cannotAssert(quoted(message));
  } else if (truth instanceof Condition) {
    if (!isNominal(truth.whenTrue)) demand(truth.whenTrue);
  } else if (truth instanceof Scalar || truth instanceof Tensor) {
    const node = truth instanceof Scalar ? truth.node : truth.read();
    assertThat(isInfo ? compute('equal', node, 0) : cast(node, 'bool'), message);
  }
  return null;
}

function isTraining({ target, origin }: Statement, args: ReadonlyMap<string, unknown>): boolean {
  const mode = args.get('train') ?? args.get('training') ?? args.get('use_input_stats');
  // Decompositions leave only the draw of some layers.
  if (/\.(bernoulli|rand|uniform)/.test(target)) return /dropout|drop_?path|stochastic_?depth/i.test(origin);
  if (/_norm/.test(target)) return mode === true && args.get('running_mean') instanceof Tensor;
  if (/rrelu/.test(target)) return mode === true;
  const rate = args.get(/dropout/.test(target) ? 'p' : 'dropout') ?? args.get('dropout_p');
  return typeof rate === 'number' && rate > 0 && mode !== false;
}

export function noteTraining(statement: Statement, operator: string, args: readonly unknown[], result: unknown): void {
  if (!isTraining(statement, new Map(statement.inputs.map(([key], at) => [key, args[at]])))) return;
  const layer = statement.module ? `${operator} in ${quoted(statement.module)}` : operator;
  for (const tensor of tensorsIn(result as Value)) inTrainingMode(layer, tensor.readWhole());
}
