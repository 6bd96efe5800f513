/** The sections in which a plan describes and checks itself. */

import type { DType } from '../../../signature/types.js';
import { countOf } from '../../vocabulary/shapes.js';
import { BYTES_PER_ELEMENT, type PlanDType } from '../../vocabulary/types.js';
import { decodePlan, type Plan } from './decode.js';
import { checksumOf, HEADER, TYPES } from './format.js';
import { Reader } from './reader.js';
import { Writer } from './writer.js';

const FACTS = ['about', 'meta', 'units'] as const;
const ARRAYS = ['lowest', 'highest', 'example', 'tolerance'] as const;

export type Facts = ReadonlyMap<string, string>;

interface StoredArray {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly data: ArrayBufferView;
}

/** By a tensor's place among the inputs and then the outputs. */
export type Arrays = ReadonlyMap<number, StoredArray>;

export type Statements = Partial<Record<(typeof FACTS)[number], Facts> & Record<(typeof ARRAYS)[number], Arrays>>;

export function sectionsOf(statements: Statements): Map<string, Uint8Array> {
  const sections = new Map<string, Uint8Array>();
  for (const name of [...FACTS, ...ARRAYS]) {
    const [items, section] = [statements[name], new Writer()];
    if (!items?.size) continue;
    section.words(items.size);
    for (const [key, item] of items) {
      if (typeof item === 'string') for (const text of [key as string, item]) section.text(text);
      else {
        section.words(key as number, TYPES.indexOf(item.dtype as PlanDType), item.shape.length, ...item.shape);
        section.parts.push(new Uint8Array(item.data.buffer, item.data.byteOffset, item.data.byteLength));
      }
    }
    sections.set(name, Buffer.concat(section.parts));
  }
  return sections;
}

function itemsIn<Key, Item>({ sections }: Plan, name: string, read: (section: Reader) => [Key, Item]): Map<Key, Item> {
  const bytes = sections.get(name);
  const section = bytes && new Reader(bytes);
  return new Map(section?.list(() => read(section)));
}

export function factsIn(plan: Plan, name: (typeof FACTS)[number]): Facts {
  return itemsIn(plan, name, (section) => [section.text(), section.text()]);
}

/** Each array's data is its bytes, in a buffer of their own. */
export function arraysIn(plan: Plan, name: (typeof ARRAYS)[number]): Arrays {
  return itemsIn(plan, name, (section) => {
    const [tensor, dtype, shape] = [section.word(), section.pick(TYPES), section.list(() => section.word())];
    return [tensor, { dtype, shape, data: new Uint8Array(section.take(countOf(shape) * BYTES_PER_ELEMENT[dtype])) }];
  });
}

/** A copy of the plan's file in which the bounds have names that no reader knows. */
export function withoutBounds(file: Uint8Array): Uint8Array {
  const [copy, { sections }] = [Buffer.from(file), decodePlan(file)];
  for (const name of ['lowest', 'highest']) {
    const section = sections.get(name);
    // The name's last letter comes just before the section's length of 8 bytes.
    if (section) copy.write('-', section.byteOffset - file.byteOffset - 9);
  }
  copy.writeUInt32LE(checksumOf(copy), HEADER.checksum);
  return copy;
}
