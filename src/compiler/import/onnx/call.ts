import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { reshape } from '../../graph/ops/reshape.js';
import { axisIn, repeated } from '../../vocabulary/shapes.js';
import { type AttributeFormat, Call } from '../common/call.js';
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
export const WITHOUT_EFFECT = [
  'consumed_inputs',
  'momentum',
  'saturate',
  'round_mode',
  'seed',
  'stash_type',
  'storage_order',
];

/** Before version 7, a second operand that broadcasts may line up with the first from an `axis`. */
function linedUp({ attributes, version }: Site, inputs: readonly (Node | undefined)[]): readonly (Node | undefined)[] {
  const [[x, y], axis] = [inputs, attributes.get('axis')];
  if (version >= 7 || !attributes.has('broadcast') || !axis || !x || !y) return inputs;
  const trailing = x.shape.length - y.shape.length - axisIn(x.shape.length, toNumber(axis.int));
  return [x, reshape(y, [...y.shape, ...repeated(1, trailing)])];
}

const FORMAT: AttributeFormat<OnnxAttribute> = {
  int: ({ int }) => toNumber(int),
  ints: ({ ints }) => ints.map(toNumber),
  float: ({ float }) => float,
  floats: ({ floats }) => floats,
  flag: ({ int }) => toNumber(int) !== 0,
  text: ({ text }) => toText(text),
};

export class OnnxCall extends Call<OnnxAttribute> {
  constructor(
    readonly site: Site,
    inputs: readonly (Node | undefined)[],
  ) {
    super(linedUp(site, inputs), site.evaluator, site.attributes, FORMAT);
    if (site.version < 7 && this.attribute('broadcast')) this.attribute('axis');
  }

  /** A list that older versions give as an attribute, and newer ones as an input. */
  list(name: string, at: number): readonly number[] | undefined {
    if (this.attribute(name)) return this.ints(name);
    return this.has(at) ? this.numbers(at) : undefined;
  }
}
