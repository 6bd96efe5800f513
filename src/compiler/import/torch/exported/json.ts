/** Checks the type of each part of a JSON document as it is read. */

/** The document is not what PyTorch writes. */
export class Malformed extends Error {}

export type Fields = Readonly<Record<string, unknown>>;

export function malformed(cause: string): never {
  throw new Malformed(cause);
}

export function parsed(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return malformed(`${what} is not JSON`);
  }
}

export function fieldsIn(value: unknown): Fields {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isObject ? (value as Fields) : malformed('a record is missing from its program');
}

export function itemsIn(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : malformed('a list is missing from its program');
}

export function textIn(value: unknown): string {
  return typeof value === 'string' ? value : malformed('a name is missing from its program');
}

export function wholeIn(value: unknown): number {
  return Number.isInteger(value) ? (value as number) : malformed('a whole number is missing from its program');
}

/** A union is a record of one field. */
export function variantIn(value: unknown): [tag: string, content: unknown] {
  const entries = Object.entries(fieldsIn(value));
  return entries.length === 1 ? entries[0] : malformed('a choice in its program has not just one case');
}

export function mapIn<Item>(value: unknown, read: (item: unknown) => Item): Map<string, Item> {
  return new Map(Object.entries(fieldsIn(value ?? {})).map(([key, item]) => [key, read(item)]));
}
