import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { reshape } from '../../graph/ops/reshape.js';
import { LIMITS } from '../../limits.js';
import { quoted, refuse } from '../../refusal.js';
import { axisIn, repeated } from '../../vocabulary/shapes.js';
import { Operands } from '../common/operands.js';
import { toNumber, toText } from '../common/protobuf.js';
import type { OnnxAttribute } from './schema.js';
import type { ConstantReader } from './tensors.js';

export interface Site {
  readonly attributes: ReadonlyMap<string, OnnxAttribute>;
  readonly outputCount: number;
  /** Of the default operator set. */
  readonly version: number;
  readonly readConstant: ConstantReader;
  readonly evaluator: Evaluator;
}

/** These concern training, memory, or types that the engine does not have. */
const WITHOUT_EFFECT = ['consumed_inputs', 'momentum', 'saturate', 'round_mode', 'seed', 'stash_type', 'storage_order'];

/** Before version 7, a second operand that broadcasts may line up with the first from an `axis`. */
function linedUp({ attributes, version }: Site, inputs: readonly (Node | undefined)[]): readonly (Node | undefined)[] {
  const [[x, y], axis] = [inputs, attributes.get('axis')];
  if (version >= 7 || !attributes.has('broadcast') || !axis || !x || !y) return inputs;
  const trailing = x.shape.length - y.shape.length - axisIn(x.shape.length, toNumber(axis.int));
  return [x, reshape(y, [...y.shape, ...repeated(1, trailing)])];
}

/** An ONNX node's inputs and attributes. It notes which attributes are read, so that none is ignored in silence. */
export class OnnxCall extends Operands {
  readonly #unread: Set<string>;

  constructor(
    readonly site: Site,
    inputs: readonly (Node | undefined)[],
  ) {
    super(linedUp(site, inputs), site.evaluator);
    this.#unread = new Set([...site.attributes.keys()].filter((name) => !WITHOUT_EFFECT.includes(name)));
    if (site.version < 7 && this.attribute('broadcast')) this.attribute('axis');
  }

  attribute(name: string): OnnxAttribute | undefined {
    this.#unread.delete(name);
    return this.site.attributes.get(name);
  }

  #read<Result>(name: string, from: (attribute: OnnxAttribute) => Result, fallback: Result | undefined): Result {
    const attribute = this.attribute(name);
    return attribute ? from(attribute) : (fallback ?? refuse(`no attribute ${quoted(name)}`));
  }

  int(name: string, fallback?: number): number {
    return this.#read(name, (attribute) => toNumber(attribute.int), fallback);
  }

  flag(name: string, fallback = false): boolean {
    return this.int(name, Number(fallback)) !== 0;
  }

  ints(name: string, fallback?: readonly number[]): readonly number[] {
    const list = this.#read(name, (attribute) => attribute.ints.map(toNumber), fallback);
    return list.length <= LIMITS.tensors ? list : refuse(`a list of ${list.length} as ${quoted(name)}`);
  }

  float(name: string, fallback: number): number {
    return this.#read(name, (attribute) => attribute.float, Math.fround(fallback));
  }

  text(name: string, fallback?: string): string {
    return this.#read(name, (attribute) => toText(attribute.text), fallback);
  }

  /** The entry of `choices` that a text attribute names. */
  choice<Result>(name: string, fallback: string, choices: Readonly<Record<string, Result>>): Result {
    const text = this.text(name, fallback);
    return Object.hasOwn(choices, text) ? choices[text] : refuse(`${name} ${quoted(text)}`);
  }

  /** A list that older versions give as an attribute, and newer ones as an input. */
  list(name: string, at: number): readonly number[] | undefined {
    if (this.attribute(name)) return this.ints(name);
    return this.has(at) ? this.numbers(at) : undefined;
  }

  refuseUnread(): void {
    for (const name of this.#unread) refuse(`the attribute ${quoted(name)}`);
  }
}
