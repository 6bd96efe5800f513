import type { Shape } from '../../vocabulary/shapes.js';
import type { PlanDType, Purpose } from '../../vocabulary/types.js';
import { makeNode, type NodeOf } from '../node.js';
import { flat, type Rules } from '../rules.js';

declare module '../node.js' {
  interface Operations {
    input: Type & { readonly name: string; readonly purpose?: Purpose };
  }
}

const INPUT: Rules<'input'> = { ...flat(), op: 'input', type: (own) => own, makesRows: true };

export function input(name: string, dtype: PlanDType, shape: Shape, purpose?: Purpose): NodeOf<'input'> {
  return makeNode(INPUT, { name, dtype, shape, purpose }, []);
}
