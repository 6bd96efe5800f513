/** The one table of ATen operators, for both of PyTorch's formats. */

import type { Lowering } from '../common/operands.js';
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
import { NORMALISATION } from './normalisation.js';
import { POOLING } from './pooling.js';
import { PRODUCTS } from './products.js';
import { RANDOM } from './random.js';
import { RECURRENT } from './recurrent.js';
import { REDUCTIONS } from './reductions.js';
import { RESAMPLING } from './resampling.js';
import { RUNNING } from './running.js';
import { SORTING } from './sorting.js';
import { VIEWS } from './views.js';

const TABLES: readonly Table[] = [
  ACTIVATIONS,
  ARITHMETIC,
  ASSEMBLY,
  ATTENTION,
  BACKWARD,
  CONVOLUTION,
  CREATION,
  INDEXING,
  LINEAR_ALGEBRA,
  NORMALISATION,
  POOLING,
  PRODUCTS,
  RANDOM,
  RECURRENT,
  REDUCTIONS,
  RUNNING,
  SORTING,
  RESAMPLING,
  VIEWS,
];

const RULES = byName(...TABLES);

export const ATEN_OPERATORS: readonly string[] = [...RULES.keys()];

/** `name` has no namespace, and no `_` for writing in place. */
export function lookUp(name: string): Lowering | undefined {
  // Functional graphs have `view_copy` for `view`, and so on.
  const rule = RULES.get(name) ?? RULES.get(name.replace(/_copy$/, ''));
  return rule && ((call) => rule(new Args(call)));
}
