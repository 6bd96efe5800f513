import { quoted, refuse } from '../../../refusal.js';

/** The parts of a tuple or a list, those of a dictionary by their keys, or nothing for one result. */
type PartsOf<Item> = (item: Item) => readonly Item[] | ReadonlyMap<string, Item> | undefined;

/** Under a key, names are the keys and subscripts joined by `_`; elsewhere, results are numbered. None is left out. */
export function namedResults<Item>(root: Item, partsOf: PartsOf<Item>): Map<string, Item> {
  const found = new Map<string, Item>();
  let numbered = 0;
  const visit = (item: Item, name: string): void => {
    const parts = partsOf(item);
    if (parts) {
      const isNamed = name !== '' || parts instanceof Map;
      for (const [key, part] of parts.entries())
        visit(part, isNamed ? [name, key].filter((word) => word !== '').join('_') : '');
      return;
    }
    const own = name || `output_${numbered++}`;
    if (found.has(own)) refuse(`two outputs called ${quoted(own)}`);
    if (item !== null) found.set(own, item);
  };
  visit(root, '');
  return found;
}
