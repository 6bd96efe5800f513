/** What a model does besides giving its outputs: it asserts things of values, and it changes its own state. */

import type { Size } from '../vocabulary/size.js';
import type { Node } from './node.js';
import { cast } from './ops/cast.js';
import { scalar } from './ops/constant.js';
import { compute } from './ops/elementwise.js';
import { reshape } from './ops/reshape.js';
import { namedWeight } from './ops/weight.js';
import type { Tensor } from './tensors.js';

export interface Effect {
  /**
   * An `assertion` fails the call with the message `text`, unless every element of the bool `node` is true. In an
   * `update`, `node` is the next call's value of the state that is named `text`. `training` says that the layer `text`
   * gave `node` as it does in training. `unchecked` is an assertion that cannot be compiled. The free
   * `extent` that is named `text` is the number `node`.
   */
  readonly kind: 'assertion' | 'update' | 'training' | 'unchecked' | 'extent';
  readonly text: string;
  readonly node: Node;
  /** An assertion that is ours and not the model's, so that `--no-asserts` leaves it in. */
  readonly isKept?: boolean;
  /** Extents with the same source are the same. */
  readonly source?: Node;
}

/** How the name of a computed extent begins. */
export const COMPUTED = '#count';

let noted: Effect[] | undefined;
let extentCount = 0;

/** What `build` gives, and its effects. They are lost unless the caller passes them to `addEffects`. */
export function withEffects<Result>(build: () => Result): [Result, Effect[]] {
  const [outer, own] = [noted, [] as Effect[]];
  // One model must give the same plan, whatever was compiled before it.
  if (!outer) extentCount = 0;
  noted = own;
  try {
    return [build(), own];
  } finally {
    noted = outer;
  }
}

export function addEffects(effects: readonly Effect[]): void {
  noted?.push(...effects);
}

/** Fails each call in which an element of `holds` is false. */
export function assertThat(holds: Node, message: string, isKept = false): void {
  addEffects([{ kind: 'assertion', text: message, node: holds, isKept }]);
}

export function cannotAssert(reason: string): void {
  addEffects([{ kind: 'unchecked', text: reason, node: scalar('bool', 1) }]);
}

/** For a branch that is always computed, and then selected: its assertions count only where `condition` is true. */
export function whenever<Result>(condition: Node, build: () => Result): Result {
  const [result, effects] = withEffects(build);
  const excused = (holds: Node): Node => compute('or', compute('not', condition), holds);
  addEffects(effects.map((own) => (own.kind === 'assertion' ? { ...own, node: excused(own.node) } : own)));
  return result;
}

/** The value that a buffer or a variable has when a call begins. Make it once for each name. */
export function stateOf(name: string, first: Tensor): Node {
  return namedWeight(first, { name, isParameter: false, isState: true });
}

/** Call it once for each state, outside any loop, with the value that the state has when the call ends. */
export function updateState(name: string, next: Node): void {
  addEffects([{ kind: 'update', text: name, node: next }]);
}

/** An extent that each call works out for itself, such as the number of true elements of a mask, which is then the `source`. */
export function computedExtent(count: Node, source = count): Size {
  const known = noted?.find((effect) => effect.source === source);
  const text = known?.text ?? `${COMPUTED}${extentCount++}`;
  if (!known) addEffects([{ kind: 'extent', text, node: reshape(cast(count, 'int64'), [1]), source }]);
  return text;
}

/** Marks the result of a layer, such as `Dropout`, that was saved in training mode. */
export function inTrainingMode(layer: string, result: Node): Node {
  addEffects([{ kind: 'training', text: layer, node: result }]);
  return result;
}
