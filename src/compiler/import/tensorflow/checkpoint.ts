import type { Tensor } from '../../graph/tensors.js';
import { DamagedModel, quoted, refuse } from '../../refusal.js';
import type { ModelFiles } from '../common/files.js';
import { toNumber } from '../common/protobuf.js';
import { tensorFromBytes } from '../common/stored-tensors.js';
import { maskedCrc32c } from './crc32c.js';
import { decodeBundleEntry, decodeBundleHeader } from './schema.js';
import { readSortedTable } from './sorted-table.js';
import { dtypeOf, extentsOf } from './tensors.js';

/** Gives the tensor that is saved under a key. */
export type Checkpoint = (key: string) => Tensor;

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
  return (key: string): Tensor => {
    const entry = decodeBundleEntry(find(key), indexPath);
    if (header.bigEndian) refuse('a big-endian checkpoint');
    if (entry.slices.length > 0) refuse('a variable that is saved in slices');
    const dtype = dtypeOf(entry.dtype);
    const dataPath = `${prefix}.data-${fiveDigits(entry.shard)}-of-${fiveDigits(header.shards)}`;
    const bytes = files.read(dataPath, toNumber(entry.offset), toNumber(entry.size));
    if (maskedCrc32c(bytes) !== entry.checksum) {
      throw new DamagedModel(dataPath, `the variable ${quoted(key)} fails its checksum`);
    }
    return tensorFromBytes(dtype, extentsOf(entry.shape), bytes);
  };
}
