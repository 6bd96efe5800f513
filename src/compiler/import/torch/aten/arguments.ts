/** Reads a call's arguments by their names in ATen's schemas. */

import { computedExtent } from '../../../graph/effects.js';
import { Evaluator } from '../../../graph/evaluate.js';
import type { Node } from '../../../graph/node.js';
import { quoted, refuse } from '../../../refusal.js';
import { axesIn, axisIn, fixed, product, range, repeated, withLength } from '../../../vocabulary/shapes.js';
import type { Size } from '../../../vocabulary/size.js';
import type { PlanDType } from '../../../vocabulary/types.js';
import { isFloat } from '../../../vocabulary/types.js';
import { lookUp } from '../../common/operands.js';
import { dtypeNamed } from '../../common/stored-tensors.js';
import { type Call, Int, isNode, type Operand, Scalar } from '../common/operands.js';
import { realType, SCALAR_TYPES } from './types.js';

/** A key is an operator's name, or several names for one operator with spaces between them. */
export type Table = Readonly<Record<string, (args: Args) => Operand>>;

/** The entries of tables whose keys may be several names. */
export function byName<Entry>(...tables: readonly Readonly<Record<string, Entry>>[]): ReadonlyMap<string, Entry> {
  const entries = tables.flatMap((table) => Object.entries(table));
  return new Map(entries.flatMap(([names, entry]) => names.split(' ').map((name) => [name, entry] as const)));
}

/** `name1d name2d name3d`, for each pattern with `#` in the place of the rank. */
export function inEachRank(...patterns: readonly string[]): string {
  return patterns.flatMap((pattern) => ['1', '2', '3'].map((rank) => pattern.replace('#', rank))).join(' ');
}

export function tensorOf(operand: Operand): Node {
  return isNode(operand) ? operand : refuse('an operand that is no tensor');
}

/** The value of a number, or of a tensor of one element, if it does not depend on the model's inputs. */
export function knownValue(operand: Operand): Size | undefined {
  if (operand instanceof Int) return operand.size;
  if (typeof operand === 'number' || typeof operand === 'boolean') return Number(operand);
  const node = operand instanceof Scalar ? operand.node : operand;
  return isNode(node) && product(node.shape) === 1 ? new Evaluator().valueOf(node)?.elements[0] : undefined;
}

/** A number that depends on the data becomes an extent that each call works out. */
export function sizeOf(operand: Operand): Size {
  const [known, node] = [knownValue(operand), operand instanceof Scalar ? operand.node : operand];
  if (known !== undefined) return known;
  const isCount = isNode(node) && !isFloat(node.dtype) && product(node.shape) === 1;
  return isCount ? computedExtent(node) : refuse('a size that depends on the data');
}

export class Args {
  readonly name: string;
  readonly overload: string;

  constructor(readonly call: Call) {
    this.name = call.name;
    this.overload = call.overload;
  }

  /** The first argument, whatever its name. */
  get first(): Operand {
    return this.at(0);
  }

  get x(): Node {
    return tensorOf(this.first);
  }

  get rank(): number {
    return this.x.shape.length;
  }

  /** The 2 of `max_pool2d`. */
  get spatialRank(): number {
    return Number(/(\d)d/.exec(this.name)?.[1]);
  }

  /** Only for an argument that no default comes before. */
  at(position: number): Operand {
    return [...this.call.args.values()][position] ?? null;
  }

  /** `key` may be several names with spaces between them, where schemas differ. */
  get(key: string): Operand {
    return key.split(' ').reduce<Operand>((found, name) => found ?? this.call.args.get(name) ?? null, null);
  }

  has(key: string): boolean {
    return this.get(key) !== null;
  }

  need(key: string): Operand {
    return this.get(key) ?? refuse(`no argument ${key.split(' ')[0]}`);
  }

  tensor(key: string): Node {
    return tensorOf(this.need(key));
  }

  optional(key: string): Node | undefined {
    return this.has(key) ? this.tensor(key) : undefined;
  }

  /** A lone item is a list of one, and an absent list is empty. */
  list(key: string): readonly Operand[] {
    const value = this.get(key) ?? [];
    return Array.isArray(value) ? value : [value];
  }

  tensors(key: string): Node[] {
    return this.list(key).map(tensorOf);
  }

  sizes(key: string): Size[] {
    return this.list(key).map(sizeOf);
  }

  size(key: string, fallback?: Size): Size {
    return this.sizes(key)[0] ?? fallback ?? refuse(`no argument ${key.split(' ')[0]}`);
  }

  numbers(key: string): number[] {
    return this.list(key).map((item) =>
      fixed(knownValue(item) ?? refuse(`a ${key.split(' ')[0]} that depends on the data`)),
    );
  }

  number(key: string, fallback?: number): number {
    return this.numbers(key)[0] ?? fallback ?? refuse(`no argument ${key.split(' ')[0]}`);
  }

  /** One number for each of `count` axes, where a lone number serves them all. */
  perAxis(key: string, count: number, fallback?: number): readonly number[] {
    const given = this.numbers(key);
    return given.length > 1 ? withLength(given, count, `items of ${key}`) : repeated(this.number(key, fallback), count);
  }

  flag(key: string, fallback = false): boolean {
    return this.number(key, Number(fallback)) !== 0;
  }

  text(key: string, fallback?: string): string {
    const value = this.get(key) ?? fallback;
    return typeof value === 'string' ? value : refuse(`no text for ${key}`);
  }

  /** The entry of `choices` that a string or a code picks. */
  choice<Choice>(key: string, choices: Readonly<Record<string, Choice>>, fallback?: string): Choice {
    const value = this.get(key) ?? fallback ?? '';
    const word = value instanceof Int ? `${value.size}` : `${value}`;
    return lookUp(choices, word) ?? refuse(`the ${key.split(' ')[0]} ${quoted(word)}`);
  }

  dtype(fallback = realType()): PlanDType {
    return this.has('dtype') ? dtypeNamed(SCALAR_TYPES[this.number('dtype')]) : fallback;
  }

  axis(key = 'dim', fallback?: number, rank = this.rank): number {
    return axisIn(Math.max(rank, 1), this.number(key, fallback));
  }

  /** An empty list, which a few operators take to mean no axes. */
  get hasEmptyDim(): boolean {
    return this.has('dim') && this.list('dim').length === 0;
  }

  /** All axes, if none is given. */
  axes(key = 'dim'): number[] {
    const given = this.numbers(key);
    return given.length === 0 || this.rank === 0 ? range(0, this.rank) : axesIn(this.rank, given);
  }
}
