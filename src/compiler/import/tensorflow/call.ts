import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { quoted, refuse } from '../../refusal.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { type AttributeFormat, Call } from '../common/call.js';
import { toNumber, toText } from '../common/protobuf.js';
import type { TfAttribute, TfNode } from './schema.js';
import { dtypeOf } from './tensors.js';

const FORMAT: AttributeFormat<TfAttribute> = {
  int: ({ int }) => toNumber(int),
  ints: ({ list }) => (list?.ints.length ? list.ints.map(toNumber) : undefined),
  float: ({ float }) => float,
  floats: () => refuse('a list of reals as an attribute'),
  flag: ({ bool }) => bool,
  text: ({ text }) => toText(text),
};

/** A TensorFlow node's inputs and attributes. Files leave out attributes that have their default values. */
export class TfCall extends Call<TfAttribute> {
  constructor(node: TfNode, inputs: readonly Node[], evaluator: Evaluator) {
    super(inputs, evaluator, new Map(Object.entries(node.attributes)), FORMAT);
  }

  override attribute(name: string): TfAttribute | undefined {
    const attribute = super.attribute(name);
    return attribute?.placeholder ? refuse(`the attribute ${quoted(name)} left to its caller`) : attribute;
  }

  type(name: string, fallback?: PlanDType): PlanDType {
    return this.read(name, (attribute) => dtypeOf(attribute.type), fallback);
  }

  get hasChannelsFirst(): boolean {
    const format = this.text('data_format', 'NHWC');
    if (!/^(ND?HWC|NCD?HW)$/.test(format)) refuse(`the data format ${quoted(format)}`);
    return format.startsWith('NC');
  }
}
