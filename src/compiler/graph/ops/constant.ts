import type { Size } from '../../vocabulary/size.js';
import type { PlanDType, Weight } from '../../vocabulary/types.js';
import { makeNode, type Node } from '../node.js';
import { flat, type Rules } from '../rules.js';
import { isSymbolic, makeTensor, type Tensor } from '../tensors.js';

declare module '../node.js' {
  interface Operations {
    constant: {
      readonly value: Tensor;
      readonly weight?: Weight;
      /** The numbers as the model wrote them, which a float64 plan uses in place of their rounded values. */
      readonly exact?: readonly Size[];
    };
  }
}

const CONSTANT: Rules<'constant'> = {
  ...flat(),
  op: 'constant',
  type: ({ value }) => value,
  value: ({ value }) => value.elements,
  sizes: ({ value }) => (isSymbolic(value.elements) ? value.elements : []),
};

/** Give `weight` for a tensor that the model stores under a name. */
export function constant(value: Tensor, weight?: Weight): Node {
  return makeNode(CONSTANT, { value, weight }, []);
}

/** Numbers that are written or worked out in double precision, or sizes. */
export function literal(dtype: PlanDType, shape: readonly number[], exact: readonly Size[]): Node {
  return makeNode(CONSTANT, { value: makeTensor(dtype, shape, exact), exact }, []);
}

export function scalar(dtype: PlanDType, value: Size): Node {
  return literal(dtype, [], [value]);
}

export function vector(dtype: PlanDType, values: readonly Size[]): Node {
  return literal(dtype, [values.length], values);
}
