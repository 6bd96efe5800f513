import { refuse } from '../../refusal.js';
import type { Shape } from '../../vocabulary/shapes.js';
import { isFloat, type PlanDType } from '../../vocabulary/types.js';
import { makeNode, type Node } from '../node.js';
import { flat, type Rules } from '../rules.js';

declare module '../node.js' {
  interface Operations {
    random: Type & {
      /** Two draws are never the same node. */
      readonly identity: number;
    };
  }
}

const RANDOM: Rules<'random'> = {
  ...flat(),
  op: 'random',
  type: (own) => (isFloat(own.dtype) ? own : refuse(`random numbers of type ${own.dtype}`)),
  makesRows: true,
};

let drawCount = 0;

/** Strictly between 0 and 1, and new in each call. In the body of a `Loop`, they are new in each iteration. */
export function uniform(dtype: PlanDType, shape: Shape): Node {
  return makeNode(RANDOM, { dtype, shape, identity: drawCount++ }, []);
}

/** A draw that is made after this call has an `identity` of at least the result. */
export function drawsSoFar(): number {
  return drawCount;
}
