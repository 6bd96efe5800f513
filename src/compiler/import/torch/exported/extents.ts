/** The free extents of a program's inputs, and what the exporter assumed of them. */

import type { Extent } from '../../../../signature/types.js';
import { type Assumption, assumeAtLeast, assumeDifferent, assumeEqual } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { quoted, refuse } from '../../../refusal.js';
import {
  add,
  floorDivide,
  isFixed,
  provablyAtLeast,
  type Size,
  substituteExtents,
  subtract,
} from '../../../vocabulary/size.js';
import { conditionMeant, type Names, sizeMeant } from './expressions.js';
import type { Program, Symbolic } from './schema.js';

const SYMBOL = /Symbol\('(\w+)'[^)]*\)/g;
/** PyTorch takes a free extent to be at least this only to rule out broadcasting, and does not hold a call to it. */
const NOMINAL_LEAST = 2;

/** An extent that is more than a symbol, such as `2*s0`, has no name. */
function symbolIn(size: Symbolic): Extent {
  return typeof size === 'number' ? size : (new RegExp(`^${SYMBOL.source}$`).exec(size)?.[1] ?? null);
}

const LETTERS = [...'nmklpqr'];

/**
 * Gives extents as a signature has them. The file keeps no `Dim`'s name, only symbols such as `s15`, so they become n, m
 * and so on, in the order of their first use. `taken` are the user's own words.
 */
export function extentNamer(taken: readonly Extent[]): (size: Symbolic) => Extent {
  const names = new Map<string, string>();
  let used = 0;
  return (size) => {
    const symbol = symbolIn(size);
    if (typeof symbol !== 'string') return symbol;
    for (; !names.has(symbol); used++) {
      const name = LETTERS[used] ?? `n${used + 1}`;
      if (!taken.includes(name)) names.set(symbol, name);
    }
    return names.get(symbol) as string;
  };
}

interface Argued {
  readonly path: string;
  readonly sizes: readonly Symbolic[];
  readonly node: Node;
}

function valuesOfSymbols(inputs: readonly Argued[]): Map<string, Size> {
  const extents = inputs.flatMap(({ sizes, node }) => sizes.map((size, axis) => [size, node.shape[axis]] as const));
  const symbols = new Map<string, Size>();
  for (const [size, extent] of extents) {
    const name = symbolIn(size);
    if (typeof name === 'string' && !symbols.has(name)) symbols.set(name, extent);
  }
  for (const [size, extent] of extents) {
    if (typeof size === 'number') continue;
    // A derived extent is `a * symbol + b`, and may be all that gives the symbol.
    const [name] = [...size.matchAll(SYMBOL)].map((found) => found[1]).filter((own) => !symbols.has(own));
    const [atZero, atOne] = [0, 1].map((value) => sizeMeant(size, (own) => (own === name ? value : symbols.get(own))));
    if (name && atZero !== undefined && atOne !== undefined) {
      symbols.set(name, floorDivide(subtract(extent, atZero), subtract(atOne, atZero)));
    }
    assumeEqual(extent, sizeMeant(size, (own) => symbols.get(own)) ?? refuse(`the extent ${quoted(size)}`));
  }
  return symbols;
}

export function namesIn(inputs: readonly Argued[]): Names {
  const symbols = valuesOfSymbols(inputs);
  const shapes = new Map(inputs.map(({ path, node }) => [path, node.shape]));
  return (name, axis) => (axis === undefined ? symbols.get(name) : shapes.get(name)?.[axis]);
}

/** Such a condition only rules out broadcasting or overflow, where the program is right all the same. */
export function isNominal({ left, relation, right }: Assumption): boolean {
  const numbers = [left, right].filter(isFixed);
  if (numbers.some((number) => Math.abs(number) >= 2 ** 31 - 1)) return true;
  if (relation === 'differ from') {
    const gap = substituteExtents(subtract(left, right), (name) => add(name, NOMINAL_LEAST));
    const isGiven = !isFixed(gap) && (provablyAtLeast(gap, 1) || provablyAtLeast(-1, gap));
    return isGiven || numbers.some((number) => number === 0 || number === 1);
  }
  return relation === 'be at least' && isFixed(right) && right <= NOMINAL_LEAST;
}

/** The conditions under which the exporter traced the model. Outside them, Python might take another branch. */
export function conditionsOf({ ranges, guards }: Program, names: Names): Assumption[] {
  const bounds = [...ranges].flatMap(([text, [least, most]]): Assumption[] => {
    const extent = sizeMeant(text, names);
    const relation = 'be at least';
    return extent === undefined
      ? []
      : [
          { left: extent, relation, right: least },
          { left: most, relation, right: extent },
        ];
  });
  // Other guards are about strides, or about arguments that are not tensors.
  const stated = guards
    .filter((guard) => guard.includes('.size()') && !/\.(stride|storage_offset)\(/.test(guard))
    .flatMap(
      (guard) =>
        conditionMeant(guard, names) ?? refuse(`the condition ${quoted(guard)}; export it with those extents fixed`),
    );
  return [...bounds, ...stated].filter((condition) => !isNominal(condition));
}

/** Has each call check the condition, or refuses if it can never hold. */
export function demand({ left, relation, right }: Assumption): void {
  ({ equal: assumeEqual, 'be at least': assumeAtLeast, 'differ from': assumeDifferent })[relation](left, right);
}
