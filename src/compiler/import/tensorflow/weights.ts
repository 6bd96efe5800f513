/** What a model calls its variables, and which of them it trains. */

import type { Weight } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import { decodeNamed, type TfMetaGraph, type TfNode, type TfObject } from './schema.js';
import { parseReference } from './walk.js';

const KEY_SUFFIX = '/.ATTRIBUTES/VARIABLE_VALUE';

/** A checkpoint's key is the path from the model's root object to the variable. */
function objectAt(objects: readonly TfObject[], path: string, root = objects[0]): TfObject | undefined {
  const escaped = (name: string): string => name.replaceAll('.', '..').replaceAll('/', '.S');
  return path.split('/').reduce<TfObject | undefined>((parent, step) => {
    const child = parent?.children.find(({ name }) => escaped(name) === step);
    return child && objects[child.place];
  }, root);
}

function fromObjects(objects: readonly TfObject[]): (key: string) => Weight {
  const childrenOf = (owner?: TfObject): TfObject[] => owner?.children.map(({ place }) => objects[place]) ?? [];
  const listedAs = (list: string): Set<TfObject> =>
    new Set(objects.flatMap((owner) => childrenOf(objectAt(objects, list, owner))));
  // Freezing a Keras layer leaves its variables' own flags alone. Inside a tf.Module, Keras 3 saves no lists either.
  const [all, trained] = ['variables', 'trainable_variables'].map(listedAs);
  const ofLayers = new Set(objects.filter((owner) => objectAt(objects, '_inbound_nodes', owner)).flatMap(childrenOf));
  const counts = new Map<string, number>();
  for (const { variable } of objects) if (variable) counts.set(variable.name, (counts.get(variable.name) ?? 0) + 1);
  return (key) => {
    const path = key.endsWith(KEY_SUFFIX) ? key.slice(0, -KEY_SUFFIX.length) : key;
    const object = objectAt(objects, path);
    if (!object?.variable) return { name: path, isParameter: false };
    const { name, isTrainable } = object.variable;
    const isParameter = isTrainable && (trained.has(object) || !all.has(object));
    const isUnmarked = isParameter && !all.has(object) && ofLayers.has(object);
    return { name: name && counts.get(name) === 1 ? name : path, isParameter, isUnmarked };
  };
}

/** Gives the weight of a variable's node, whose value is saved under `key`. A name that repeats gives way to the key. */
export function weightsIn({ objects, collections }: TfMetaGraph, path: string): (node: TfNode, key: string) => Weight {
  if (objects) {
    const weightOf = fromObjects(objects.all);
    return (_, key) => weightOf(key);
  }
  const listed = lookUp(collections, 'trainable_variables')?.messages?.all ?? [];
  const trained = new Set(listed.map((bytes) => parseReference(decodeNamed(bytes, path).name).node));
  return ({ name }) => ({ name, isParameter: trained.has(name) });
}
