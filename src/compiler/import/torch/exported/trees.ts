/** The tuples, lists and dictionaries around a program's inputs and outputs, from which these get their names. */
import { LIMITS } from '../../../limits.js';
import { refuse } from '../../../refusal.js';
import { namedResults } from '../common/results.js';
import { fieldsIn, itemsIn, malformed, parsed, textIn } from './json.js';

/** A leaf has no parts. Only a dictionary's keys, or a class's fields, name the parts. */
export interface Tree {
  readonly parts?: readonly Tree[];
  readonly keys?: readonly string[];
  /** A named tuple's. It is numbered like any tuple, as in TorchScript, and only guards use these. */
  readonly fields?: readonly string[];
}

export interface Leaf {
  readonly name: string;
  /** Its argument's name and the subscripts within it, joined by `_`. */
  readonly path: string;
}

function keysIn(context: unknown, count: number): string[] | undefined {
  if (typeof context === 'string' && context.startsWith('[')) return keysIn(parsed(context, 'a list of keys'), count);
  if (typeof context !== 'object' || context === null) return undefined;
  // A default dictionary has a record, and a data class its fields and then those that are None.
  const listed = itemsIn(Array.isArray(context) ? context : (fieldsIn(context).dict_context ?? []));
  const keys = Array.isArray(listed[0]) ? listed[0] : listed;
  const isKey = (key: unknown): boolean => typeof key === 'string' || typeof key === 'number';
  return keys.length === count && keys.every(isKey) ? keys.map(String) : undefined;
}

export function treeIn(spec: unknown, namedTuples: ReadonlyMap<string, readonly string[]>): Tree {
  const read = (value: unknown, depth: number): Tree => {
    if (depth > LIMITS.nesting) refuse(`arguments or results that nest more than ${LIMITS.nesting} deep`);
    const { type, context, children_spec } = fieldsIn(value);
    if (type === null) return {};
    const parts = itemsIn(children_spec).map((child) => read(child, depth + 1));
    return { parts, keys: keysIn(context, parts.length), fields: namedTuples.get(context as string) };
  };
  return read(itemsIn(parsed(textIn(spec), 'its signature'))[1], 0);
}

function leavesOf({ parts, keys, fields }: Tree, name: string, path: string): Leaf[] {
  if (!parts) return [{ name, path }];
  return parts.flatMap((part, at) => {
    const key = keys?.[at] ?? at;
    return leavesOf(part, name ? `${name}_${key}` : `${key}`, `${path}_${fields?.[at] ?? key}`);
  });
}

/** `tree` holds the positional arguments, and then the keywords. A lone dictionary gives just its keys. */
export function argumentLeaves(tree: Tree, declared: readonly string[]): Leaf[] {
  const [positional, keywords] = tree.parts?.length === 2 ? tree.parts : malformed('its signature has no arguments');
  const all = [...(positional.parts ?? []), ...(keywords.parts ?? [])];
  const firstKeyword = positional.parts?.length ?? 0;
  return all.flatMap((argument, at) => {
    const name = keywords.keys?.[at - firstKeyword] ?? declared[at] ?? `input_${at}`;
    return leavesOf(argument, all.length === 1 && argument.keys ? '' : name, name);
  });
}

/** The results, one for each leaf, by their names. */
export function namedLeaves<Item>(tree: Tree, items: readonly Item[]): Map<string, Item> {
  const collect = (own: Tree): Tree[] => own.parts?.flatMap(collect) ?? [own];
  const places = new Map(collect(tree).map((leaf, at) => [leaf, at]));
  if (places.size !== items.length) malformed('its results do not match its signature');
  const itemAt = (leaf: Tree): Item => items[places.get(leaf) as number];
  const named = namedResults(tree, ({ parts, keys }) =>
    keys ? new Map(parts?.map((part, at) => [keys[at], part])) : parts,
  );
  return new Map([...named].flatMap(([name, leaf]) => (itemAt(leaf) === null ? [] : [[name, itemAt(leaf)]])));
}
