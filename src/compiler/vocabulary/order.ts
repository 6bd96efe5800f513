import { refuse } from '../refusal.js';

/** Everything that the roots reach, each after its children. It keeps its own stack, as models can be deep. */
export function postOrder<Item>(roots: readonly Item[], childrenOf: (item: Item) => readonly Item[]): Item[] {
  const finished = new Set<Item>();
  const open = new Set<Item>();
  const stack: { item?: Item; waiting: Item[] }[] = [{ waiting: roots.toReversed() }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const item = top.waiting.pop();
    if (item === undefined) {
      if (top.item !== undefined) finished.add(top.item);
      stack.pop();
    } else if (!finished.has(item)) {
      if (open.has(item)) refuse('a node depends on itself');
      open.add(item);
      stack.push({ item, waiting: childrenOf(item).toReversed() });
    }
  }
  return [...finished];
}

/** `compute`, which is called once for each key. */
export function memoised<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new Map<Key, Value>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as Value;
  };
}
