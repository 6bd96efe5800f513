import { DamagedModel, quoted, refuse } from '../../refusal.js';
import type { Weight } from '../../vocabulary/types.js';
import type { ModelFiles } from '../common/files.js';
import { toNumber } from '../common/protobuf.js';
import { maskedCrc32c } from './crc32c.js';
import { decodeBundleEntry, decodeBundleHeader } from './schema.js';
import { readSortedTable } from './sorted-table.js';
import { extentsOf, storedValue } from './tensors.js';
import type { Whole } from './values.js';

export interface Checkpoint {
  has(key: string): boolean;
  read(key: string, weight: Weight): Whole;
}

function fiveDigits(value: number): string {
  return String(value).padStart(5, '0');
}

/** Opens the bundle `PREFIX.index` and `PREFIX.data-*`. Only the tensors that are asked for are read. */
export function openCheckpoint(prefix: string, files: ModelFiles): Checkpoint {
  const indexPath = `${prefix}.index`;
  const index = readSortedTable(files.read(indexPath), indexPath);
  const find = (key: string): Buffer => {
    const stored = index.get(key);
    if (!stored) throw new DamagedModel(indexPath, `it lacks ${key ? `the variable ${quoted(key)}` : 'its header'}`);
    return stored;
  };
  const header = decodeBundleHeader(find(''), indexPath);
  const read = (key: string, weight: Weight): Whole => {
    const entry = decodeBundleEntry(find(key), indexPath);
    if (header.bigEndian) refuse('a big-endian checkpoint');
    if (entry.slices.length > 0) refuse('a variable that is saved in slices');
    const dataPath = `${prefix}.data-${fiveDigits(entry.shard)}-of-${fiveDigits(header.shards)}`;
    const bytes = files.read(dataPath, toNumber(entry.offset), toNumber(entry.size));
    if (maskedCrc32c(bytes) !== entry.checksum) {
      throw new DamagedModel(dataPath, `the variable ${quoted(key)} fails its checksum`);
    }
    return storedValue(entry.dtype, extentsOf(entry.shape), bytes, weight);
  };
  return { has: (key) => index.has(key), read };
}
