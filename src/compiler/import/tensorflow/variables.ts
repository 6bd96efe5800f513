/** Finds what each variable holds after loading, by following the graph's own restore operation as TensorFlow does. */
import type { Origin } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { toText } from '../common/protobuf.js';
import type { TfGraph, TfNode } from './schema.js';
import { Walker, writesVariable } from './walk.js';

/** As much of a value as matters in restoring. */
interface Traced {
  readonly variable?: string;
  readonly strings?: readonly string[];
  /** The key in the checkpoint that it was read from. */
  readonly key?: string;
}

export const VARIABLE_OPERATORS = ['VarHandleOp', 'VariableV2', 'Variable'];

/** Nodes with one shared name are one variable. */
export function variableOf(node: TfNode): string {
  const [container, shared] = ['container', 'shared_name'].map((name) => lookUp(node.attributes, name)?.text ?? []);
  const name = toText(Uint8Array.from(shared));
  // Every anonymous variable has this same name.
  const isOwn = name === '' || name === 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';
  return `${toText(Uint8Array.from(container))}/${isOwn ? node.name : name}`;
}

function trace(node: TfNode, inputs: readonly Traced[]): readonly Traced[] {
  if (VARIABLE_OPERATORS.includes(node.op)) return [{ variable: variableOf(node) }];
  if (node.op === 'Identity' || node.op === 'IdentityN') return inputs;
  if (node.op === 'Const') return [{ strings: lookUp(node.attributes, 'value')?.tensor?.strings.map(toText) }];
  if (node.op !== 'RestoreV2') return [];
  const [, keys, slices] = inputs;
  return keys?.strings?.map((key, at) => (slices?.strings?.[at] ? {} : { key })) ?? [];
}

/**
 * Gives the key in the checkpoint of each variable that is restored whole and then left alone. `steps` are the nodes
 * that run at load, in order.
 */
export function restoredKeys(
  graph: TfGraph,
  origin: Origin,
  steps: readonly string[],
): Map<string, string | undefined> {
  const keys = new Map<string, string | undefined>();
  const walker = new Walker<Traced>(graph, origin, {
    outputOf: (_, results, index) => results[index] ?? {},
    visit: (node, inputs, _, own) => {
      const callee = own.calleeOf(node);
      if (callee !== undefined) return own.call(callee, inputs).results;
      const [target, value] = inputs;
      if (writesVariable(node) && target?.variable !== undefined) {
        keys.set(target.variable, node.op === 'Assign' || node.op === 'AssignVariableOp' ? value?.key : undefined);
      }
      return trace(node, inputs);
    },
  });
  for (const step of steps) walker.run([step]);
  return keys;
}
