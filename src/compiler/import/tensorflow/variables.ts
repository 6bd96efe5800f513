/** Finds what each variable holds after loading, by following the graph's own restore operation as TensorFlow does. */

import { join } from 'node:path';
import { TensorbridgeError } from '../../../errors.js';
import { quoted, refuse } from '../../refusal.js';
import type { ModelFiles } from '../common/files.js';
import type { Origin } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { toText } from '../common/protobuf.js';
import { type Checkpoint, openCheckpoint } from './checkpoint.js';
import type { TfGraph, TfMetaGraph, TfNode } from './schema.js';
import type { Whole } from './values.js';
import { parseReference, Walker, writesVariable } from './walk.js';
import { weightsIn } from './weights.js';

/** As much of a value as matters in restoring. */
interface Traced {
  readonly variable?: string;
  readonly strings?: readonly string[];
  /** The key in the checkpoint that it was read from. */
  readonly key?: string;
}

export const VARIABLE_OPERATORS = ['VarHandleOp', 'VariableV2', 'Variable'];

/** Nodes with one shared name are one variable. */
function variableOf(node: TfNode): string {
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
function restoredKeys(graph: TfGraph, origin: Origin, steps: readonly string[]): Map<string, string | undefined> {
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

const INITIALISER = '__saved_model_init_op';

/** The nodes that TensorFlow runs at load: the restore, then the initialiser. */
function loadSteps({ saver, signatures, collections }: TfMetaGraph): string[] {
  const initialiser = lookUp(lookUp(signatures, INITIALISER)?.outputs ?? {}, INITIALISER)?.name;
  const older = (lookUp(collections, 'saved_model_main_op') ?? lookUp(collections, 'legacy_init_op'))?.nodes?.names[0];
  return [saver?.restoreNode, initialiser ?? older].flatMap((name) => name || []);
}

/**
 * Keras 3 inside a tf.Module has each weight twice: the signature reads one, and the checkpoint fills a twin that would
 * have been initialised from it. In TensorFlow 1 such a pair is a moving average, whose value is another.
 */
function addTwins(keys: Map<string, string | undefined>, { nodes }: TfGraph): void {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const sourceOf = (node: TfNode | undefined, at: number, op: string): TfNode | undefined => {
    const source = byName.get(parseReference(node?.inputs[at] ?? '').node);
    return source?.op === op ? source : undefined;
  };
  for (const node of nodes.filter(({ op }) => op === 'AssignVariableOp')) {
    const [twin, own] = [node, sourceOf(node, 1, 'ReadVariableOp')].map((user) => sourceOf(user, 0, 'VarHandleOp'));
    const key = twin && keys.get(variableOf(twin));
    if (own && key !== undefined && !keys.has(variableOf(own))) keys.set(variableOf(own), key);
  }
}

/** Opens the checkpoint when the first variable is needed, and reads each once. */
export function variableReader(
  model: TfMetaGraph & { readonly graph: TfGraph },
  origin: Origin,
  files: ModelFiles,
): (node: TfNode) => Whole {
  const values = new Map<string, Whole>();
  const open = () => {
    const keys = restoredKeys(model.graph, origin, loadSteps(model));
    if (model.objects) addTwins(keys, model.graph);
    return { keys, weightOf: weightsIn(model, origin.path) };
  };
  let found: ReturnType<typeof open> | undefined;
  let checkpoint: Checkpoint | undefined;
  const opened = (): Checkpoint => {
    checkpoint ??= openCheckpoint(join(origin.path, 'variables', 'variables'), files);
    return checkpoint;
  };
  return (node) => {
    found ??= open();
    const { keys, weightOf } = found;
    // With no saver, as in a TF-Hub module, each variable is saved under its node's name.
    const isSaved = keys.has(variableOf(node)) || (!model.saver?.restoreNode && opened().has(node.name));
    if (!isSaved) {
      throw new TensorbridgeError(
        `the variable ${quoted(node.name)} of ${quoted(origin.path)} has no value: nothing restores or initialises it. ` +
          'Export the model again, with every variable that it reads.',
      );
    }
    const key = keys.has(variableOf(node)) ? keys.get(variableOf(node)) : node.name;
    if (key === undefined) refuse('a value that does not come whole from the checkpoint');
    const value = values.get(key) ?? opened().read(key, weightOf(node, key));
    values.set(key, value);
    return value;
  };
}
