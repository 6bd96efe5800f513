/**
 * TensorFlow spells the gradient of a determinant with a singular value decomposition, which is slow, and has no
 * slopes at the unit matrix. So that expression is recognised whole.
 */

import { gradientsOf } from '../../derive/gradient.js';
import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { Gap, gapsAmong, type Problem } from '../common/gaps.js';
import { wideDeterminant } from './matrices.js';
import type { TfNode } from './schema.js';
import { isNode, type TfValue, tryTo } from './values.js';

const RUNNING = 'ConcatV2(Cumprod(StridedSlice(s)))';
const SIGN = 'StridedSlice(Mul(MatrixDeterminant(u),MatrixDeterminant(v)))';
const COFACTORS = `Mul(${SIGN},MatMul(Mul(u,StridedSlice(Mul(${RUNNING},${RUNNING}))),v))`;

function cofactorsOf(x: Node): Node {
  return gradientsOf([[wideDeterminant({ x }), filled(x.dtype, x.shape.slice(0, -2), 1)]], [x])[0] as Node;
}

/** A part of that expression. */
class Term extends Gap {
  constructor(
    readonly matrix: Node,
    readonly spelling: string,
    causes: readonly Gap[],
    problem?: Problem,
  ) {
    super(causes, problem);
  }
}

/** Nothing unless the node belongs to the expression. */
export function inDeterminantGradient(
  node: TfNode,
  problem: Problem,
  inputs: readonly TfValue[],
): readonly TfValue[] | undefined {
  const [first] = inputs;
  if (node.op === 'Svd' && /(^|\/)(gradient_tape|gradients)[/_]/.test(node.name) && isNode(first)) {
    return ['s', 'u', 'v'].map((factor) => new Term(first, factor, [], problem));
  }
  // The ones that start the running products take only their shape from a factor, and are left out.
  const terms = inputs
    .filter((value) => value instanceof Term)
    .filter(({ spelling }) => !/^(Shape|OnesLike)/.test(spelling));
  if (terms.length === 0 || terms.some(({ matrix }) => matrix !== terms[0].matrix)) return undefined;
  const spelling = `${node.op.replace('BatchMatMulV2', 'MatMul')}(${terms.map((term) => term.spelling)})`;
  if (spelling === COFACTORS) return tryTo(problem, [], () => cofactorsOf(terms[0].matrix));
  return spelling.length < COFACTORS.length ? [new Term(terms[0].matrix, spelling, gapsAmong(inputs))] : undefined;
}
