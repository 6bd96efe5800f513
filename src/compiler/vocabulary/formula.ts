import { postOrder } from './order.js';
import type { Operator } from './scalar-operators.js';
import type { Size } from './size.js';

/** An element-wise expression. A part that is used twice is computed once. */
export type Formula =
  | { readonly input: number }
  | { readonly constant: number | bigint }
  /** The value of a size, such as the number of elements that a mean divides by. */
  | { readonly size: Size }
  | { readonly operator: Operator; readonly operands: readonly Formula[] };

export type Term = Formula | number;

export const [X, Y, Z]: readonly Formula[] = [{ input: 0 }, { input: 1 }, { input: 2 }];

export function call(operator: Operator, ...terms: readonly Term[]): Formula {
  return { operator, operands: terms.map((term) => (typeof term === 'number' ? { constant: term } : term)) };
}

export const plus = (a: Term, b: Term): Formula => call('add', a, b);
export const minus = (a: Term, b: Term): Formula => call('subtract', a, b);
export const times = (a: Term, b: Term): Formula => call('multiply', a, b);
export const over = (a: Term, b: Term): Formula => call('divide', a, b);
export const less = (a: Term, b: Term): Formula => call('less', a, b);
export const not = (a: Term): Formula => call('equal', a, 0);
export const where = (condition: Term, a: Term, b: Term): Formula => call('select', condition, a, b);

/** Every distinct part of a formula, each after its operands. */
export function partsOf(formula: Formula): Formula[] {
  return postOrder([formula], (part) => ('operands' in part ? part.operands : []));
}
