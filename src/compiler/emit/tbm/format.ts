/** The numbers of the .tbm format, which docs/plan-format.md describes and c-shim/plan/plan.h repeats. */

import crc from 'crc-32';
import { DTYPES } from '../../../signature/types.js';
import type { Step } from '../../plan/steps.js';
import { BYTES_PER_ELEMENT, COMBINATIONS, INDEXINGS, type PlanDType } from '../../vocabulary/types.js';

export const MAGIC = Uint8Array.of(0x89, 0x54, 0x42, 0x4d, 0x0d, 0x0a, 0x1a, 0x0a);
export const FORMAT_VERSION = 3;

/** Byte offsets. The checksum covers all that follows it. */
export const HEADER = { version: 8, checksum: 12, fileBytes: 16, end: 24 } as const;

export const MAX_VIEW_RANK = 16;

// In each list, an item's place is its code.
export const SIZE_KINDS = ['literal', 'extent', 'add', 'multiply', 'floorDivide', 'min', 'max'] as const;
export const PLACES = ['input', 'output', 'constant', 'arena', 'sum'] as const;
export const USES = ['unnamed', 'parameter', 'buffer', 'state'] as const;
export const TERM_KINDS = ['input', 'constant', 'size', 'operator'] as const;
export const TYPES = [undefined, ...DTYPES.filter((dtype): dtype is PlanDType => dtype in BYTES_PER_ELEMENT)];
// biome-ignore format: a list of names reads best in rows
export const STEP_KINDS = [
  'map', 'version 1 dense', 'reduce', 'version 1 gather', 'product', 'gather', 'scatter', 'iota', 'sort', 'random',
  'trees', 'loop', 'extent', 'fourier', 'attention',
] as const;

const FLAG = [false, true];

/** Each kind's options in order: the setting, and its values by code unless it is a plain number or a size. */
export const OPTIONS: Readonly<Record<Step['kind'], Readonly<Record<string, readonly unknown[] | 'number' | 'size'>>>> =
  {
    map: { arithmetic: TYPES },
    product: { batchRank: 'number', isBfloat16: FLAG },
    reduce: { reduction: COMBINATIONS },
    gather: { indexing: INDEXINGS },
    scatter: { indexing: INDEXINGS, combination: COMBINATIONS },
    iota: {},
    sort: { isFalling: FLAG },
    random: { stream: 'number' },
    trees: {},
    extent: { extent: 'size' },
    fourier: { length: 'size', isInverse: FLAG, exponent: [0, 0.5, 1] },
    attention: { sparesBlind: FLAG },
  };

/** The CRC-32 of a file's bytes after its checksum field. */
export function checksumOf(file: Uint8Array): number {
  return crc.buf(file.subarray(HEADER.fileBytes)) >>> 0;
}
