/** The numbers of the .tbm format, which docs/plan-format.md describes and c-shim/backends/native/plan.h repeats. */
import { crcWith } from '../crc.js';
import type { Placement } from './memory.js';
import { OPERATOR_ARITY, type Operator, type Program } from './program.js';

export const MAGIC = Uint8Array.of(0x89, 0x54, 0x42, 0x4d, 0x0d, 0x0a, 0x1a, 0x0a);
export const FORMAT_VERSION = 1;

/** Byte offsets. The checksum covers all that follows it. */
export const HEADER = { version: 8, checksum: 12, fileBytes: 16, end: 24 } as const;

export const MAX_VIEW_RANK = 16;

// In each list, an entry's place is its code.
export const SIZE_KINDS = ['literal', 'extent', 'add', 'multiply', 'floorDivide', 'min', 'max'] as const;
export const PLACES = ['input', 'output', 'constant', 'arena'] as const;
export const STEP_KINDS = ['map', 'dense', 'reduce', 'gather'] as const;
export const TERM_KINDS = ['input', 'constant', 'size', 'operator'] as const;
export const OPERATORS = Object.keys(OPERATOR_ARITY) as Operator[];

/** What a .tbm file holds. */
export interface Plan {
  readonly program: Program;
  readonly placements: readonly Placement[];
}

const crc32 = crcWith(0xedb88320);

/** The CRC-32 of a file's bytes after its checksum field. */
export function checksumOf(file: Uint8Array): number {
  return crc32(file.subarray(HEADER.fileBytes));
}
