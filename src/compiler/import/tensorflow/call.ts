import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { LIMITS } from '../../limits.js';
import { quoted, refuse } from '../../refusal.js';
import type { Size } from '../../vocabulary/size.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { type AttributeFormat, Call } from '../common/call.js';
import { toNumber, toText } from '../common/protobuf.js';
import type { TfAttribute, TfNode } from './schema.js';
import { dtypeOf } from './tensors.js';
import { asTensor, DONE, isNode, type Whole } from './values.js';

const FORMAT: AttributeFormat<TfAttribute> = {
  int: ({ int }) => toNumber(int),
  ints: ({ list }) => (list?.ints.length ? list.ints.map(toNumber) : undefined),
  float: ({ float }) => float,
  floats: ({ list }) => list?.floats,
  flag: ({ bool }) => bool,
  text: ({ text }) => toText(text),
};

/** A TensorFlow node's inputs and attributes. Files leave out attributes that have their default values. */
export class TfCall extends Call<TfAttribute> {
  constructor(
    private readonly node: TfNode,
    readonly values: readonly Whole[],
    evaluator: Evaluator,
  ) {
    super(
      values.map((value) => (isNode(value) ? value : DONE)),
      evaluator,
      new Map(Object.entries(node.attributes)),
      FORMAT,
    );
  }

  /** A call with the same attributes, and other operands. */
  on(values: readonly Whole[]): TfCall {
    return new TfCall(this.node, values, this.evaluator);
  }

  /** An operand of any kind. */
  value(at: number): Whole {
    return this.values[at] ?? refuse(`no input ${at}`);
  }

  override input(at: number): Node {
    return asTensor(this.value(at));
  }

  /** The elements of a node, if they are known and are few enough to be a list. */
  sizesOf(x: Node): Size[] | undefined {
    const elements = this.evaluator.valueOf(x)?.elements;
    return elements && elements.length <= LIMITS.listLength ? [...elements] : undefined;
  }

  knownSizes(at: number): Size[] | undefined {
    return this.sizesOf(this.input(at));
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

export type TfLowerings = Readonly<Record<string, (call: TfCall) => Whole | readonly Whole[]>>;
