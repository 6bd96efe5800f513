import protobuf from 'protobufjs';
import snappy from 'snappyjs';
import { messageOf } from '../../../errors.js';
import { LIMITS } from '../../limits.js';
import { DamagedModel } from '../../refusal.js';
import { type Int64, toNumber } from '../common/protobuf.js';
import { maskedCrc32c } from './crc32c.js';

const FOOTER_BYTES = 48;
const MAGIC = 0xdb4775248b80fb57n;
/** After each block: its kind of compression, then its checksum. */
const TRAILER_BYTES = 5;
const SNAPPY = 1;
/** The best that Snappy can do is 64 bytes from 3. */
const MOST_EXPANSION = 22;
const LONGEST_KEY = 4096;

interface BlockHandle {
  readonly offset: number;
  readonly size: number;
}

function readHandle(reader: protobuf.Reader): BlockHandle {
  return { offset: toNumber(reader.uint64() as Int64), size: toNumber(reader.uint64() as Int64) };
}

function checkedBlock(file: Buffer, { offset, size }: BlockHandle): Buffer {
  const end = offset + size;
  if (offset < 0 || size < 4 || end + TRAILER_BYTES > file.length) throw new Error('a block lies outside the file');
  if (maskedCrc32c(file.subarray(offset, end + 1)) !== file.readUInt32LE(end + 1)) {
    throw new Error('a block fails its checksum');
  }
  if (file[end] > SNAPPY) throw new Error('a block has an unknown kind of compression');
  return file[end] === SNAPPY
    ? snappy.uncompress(file.subarray(offset, end), MOST_EXPANSION * size)
    : file.subarray(offset, end);
}

/** Each key is stored as the length that it shares with the last one, then the rest. */
function* entriesOf(block: Buffer): Generator<[Buffer, Buffer]> {
  const end = block.length - 4 * (block.readUInt32LE(block.length - 4) + 1);
  if (end < 0) throw new Error('a block has too many restart points');
  const reader = protobuf.Reader.create(block.subarray(0, end));
  let key = Buffer.alloc(0);
  while (reader.pos < end) {
    const [shared, fresh, valueBytes] = [reader.uint32(), reader.uint32(), reader.uint32()];
    const valueStart = reader.pos + fresh;
    if (shared > key.length || shared + fresh > LONGEST_KEY || valueStart + valueBytes > end) {
      throw new Error('an entry has impossible lengths');
    }
    key = Buffer.concat([key.subarray(0, shared), block.subarray(reader.pos, valueStart)]);
    reader.pos = valueStart + valueBytes;
    yield [key, block.subarray(valueStart, reader.pos)];
  }
}

function readEntries(file: Buffer): Map<string, Buffer> {
  if (file.length < FOOTER_BYTES || file.readBigUInt64LE(file.length - 8) !== MAGIC) {
    throw new Error('it does not end as a checkpoint index does');
  }
  const footer = protobuf.Reader.create(file.subarray(file.length - FOOTER_BYTES));
  const [, index] = [readHandle(footer), readHandle(footer)];
  const table = new Map<string, Buffer>();
  let reached = 0;
  for (const [, pointer] of entriesOf(checkedBlock(file, index))) {
    const handle = readHandle(protobuf.Reader.create(pointer));
    if (handle.offset < reached) throw new Error('its blocks overlap');
    reached = handle.offset + handle.size;
    for (const [key, value] of entriesOf(checkedBlock(file, handle))) {
      if (table.set(key.toString('utf8'), value).size > LIMITS.nodes) throw new Error('it has too many entries');
    }
  }
  return table;
}

/** Reads the LevelDB-style table that indexes a checkpoint, verifying every block. */
export function readSortedTable(file: Buffer, path: string): Map<string, Buffer> {
  try {
    return readEntries(file);
  } catch (error) {
    throw error instanceof TypeError ? error : new DamagedModel(path, messageOf(error));
  }
}
