import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { quoted, refuse } from '../../refusal.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { lookUp, Operands } from '../common/operands.js';
import { toNumber, toText } from '../common/protobuf.js';
import type { TfAttribute, TfNode } from './schema.js';
import { dtypeOf } from './tensors.js';

/** A TensorFlow node's inputs and attributes. Files leave out attributes that have their default values. */
export class TfCall extends Operands {
  constructor(
    private readonly node: TfNode,
    inputs: readonly Node[],
    evaluator: Evaluator,
  ) {
    super(inputs, evaluator);
  }

  read<Result>(name: string, from: (attribute: TfAttribute) => Result | undefined, fallback?: Result): Result {
    const attribute = lookUp(this.node.attributes, name);
    if (attribute?.placeholder) refuse(`the attribute ${quoted(name)} left to its caller`);
    return (attribute && from(attribute)) ?? fallback ?? refuse(`no attribute ${quoted(name)}`);
  }

  int(name: string, fallback?: number): number {
    return this.read(name, (attribute) => toNumber(attribute.int), fallback);
  }

  ints(name: string, fallback?: readonly number[]): readonly number[] {
    return this.read(name, ({ list }) => (list?.ints.length ? list.ints.map(toNumber) : undefined), fallback);
  }

  float(name: string, fallback: number): number {
    return this.read(name, (attribute) => attribute.float, Math.fround(fallback));
  }

  flag(name: string, fallback = false): boolean {
    return this.read(name, (attribute) => attribute.bool, fallback);
  }

  text(name: string, fallback?: string): string {
    return this.read(name, (attribute) => toText(attribute.text), fallback);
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
