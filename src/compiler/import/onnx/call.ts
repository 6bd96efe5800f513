import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { reshape } from '../../graph/ops/reshape.js';
import { axisIn, fixed, repeated } from '../../vocabulary/shapes.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { type AttributeFormat, Call } from '../common/call.js';
import { Gap, type Problem } from '../common/gaps.js';
import { toNumber, toText } from '../common/protobuf.js';
import type { OnnxAttribute, OnnxGraph, OnnxTensor } from './schema.js';
import type { Item } from './sequences.js';
import { dtypeOf } from './tensors.js';

export interface Site {
  readonly attributes: ReadonlyMap<string, OnnxAttribute>;
  readonly outputCount: number;
  /** Of the default operator set. */
  readonly version: number;
  readonly isFromTorch: boolean;
  readonly readConstant: (tensor: OnnxTensor) => Node;
  readonly evaluator: Evaluator;
  readonly problem: Problem;
  /** The outputs of a subgraph. */
  readonly run: (graph: OnnxGraph, inputs: readonly Item[]) => Item[];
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

  type(name: string, fallback?: PlanDType): PlanDType {
    return this.read(name, ({ int }) => (toNumber(int) === 0 ? undefined : dtypeOf(toNumber(int))), fallback);
  }

  /** Integers, of which there may be any number, or none. */
  table(name: string): readonly number[] {
    return this.read(name, FORMAT.ints, []);
  }

  tensor(name: string): Node {
    return this.site.readConstant(this.read(name, ({ tensor }) => tensor ?? undefined));
  }

  elements(name: string): number[] {
    return Array.from(this.site.evaluator.valueOf(this.tensor(name))?.elements ?? [], fixed);
  }

  /** Stands for one output that cannot be compiled, while the others can. */
  gap(reason: string): Gap {
    return new Gap([], { ...this.site.problem, reason });
  }

  /** A list that older versions give as an attribute, and newer ones as an input. */
  list(name: string, at: number): readonly number[] | undefined {
    if (this.attribute(name)) return this.ints(name);
    return this.has(at) ? this.numbers(at) : undefined;
  }
}
