/** The one table of ATen operators, for both of PyTorch's formats. */

import type { Node } from '../../../graph/node.js';
import { reshape } from '../../../graph/ops/reshape.js';
import type { Lowering } from '../common/operands.js';
import { type Call, isNode, type Operand } from '../common/operands.js';
import { ACTIVATIONS } from './activations.js';
import { Args, byName, type Table } from './arguments.js';
import { ARITHMETIC } from './arithmetic.js';
import { ASSEMBLY } from './assembly.js';
import { ATTENTION } from './attention.js';
import { BACKWARD } from './backward.js';
import { CONVOLUTION } from './convolution.js';
import { CREATION } from './creation.js';
import { INDEXING } from './indexing.js';
import { LINEAR_ALGEBRA } from './linear-algebra.js';
import { LOSSES } from './losses.js';
import { NORMALISATION } from './normalisation.js';
import { POOLING } from './pooling.js';
import { PRODUCTS } from './products.js';
import { RANDOM } from './random.js';
import { RECURRENT } from './recurrent.js';
import { REDUCTIONS } from './reductions.js';
import { RESAMPLING } from './resampling.js';
import { RUNNING } from './running.js';
import { SELECTION } from './selection.js';
import { SORTING } from './sorting.js';
import { VIEWS } from './views.js';

const RULES = byName(
  ACTIVATIONS,
  ARITHMETIC,
  ASSEMBLY,
  ATTENTION,
  BACKWARD,
  CONVOLUTION,
  CREATION,
  INDEXING,
  LINEAR_ALGEBRA,
  LOSSES,
  NORMALISATION,
  POOLING,
  PRODUCTS,
  RANDOM,
  RECURRENT,
  REDUCTIONS,
  RUNNING,
  SELECTION,
  SORTING,
  RESAMPLING,
  VIEWS,
);

export const ATEN_OPERATORS: readonly string[] = [...RULES.keys()];

/** They take a tensor of rank 0 for one of one entry, and give a result of the rank of the operand that is named. */
const ALONG_AN_AXIS = byName({
  'argsort flip index_add index_copy index_fill index_reduce index_select kthvalue median msort nanmedian': 'self',
  'roll scatter scatter_add scatter_reduce sort topk': 'self',
  gather: 'index',
});

function withAnAxis(rule: Table[string], call: Call): Operand {
  const isLone = (operand: unknown): operand is Node => isNode(operand) && operand.shape.length === 0;
  const model = ALONG_AN_AXIS.get(call.name);
  if (!model || ![call.args.get('self'), call.args.get(model)].some(isLone)) return rule(new Args(call));
  const args = new Map([...call.args].map(([key, own]) => [key, isLone(own) ? reshape(own, [1]) : own]));
  const shaped = (y: Operand): Operand => (Array.isArray(y) ? y.map(shaped) : reshape(y as Node, []));
  const result = rule(new Args({ ...call, args }));
  return isLone(call.args.get(model)) ? shaped(result) : result;
}

/** `name` has no namespace, and no `_` for writing in place. */
export function lookUp(name: string): Lowering | undefined {
  // Functional graphs have `view_copy` for `view`, and so on.
  const rule = RULES.get(name) ?? RULES.get(name.replace(/_copy$/, ''));
  return rule && ((call) => withAnAxis(rule, call));
}
