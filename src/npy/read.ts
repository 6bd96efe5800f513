import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { messageOf, TensorbridgeError } from '../errors.js';
import { allocate, denseStrides, elementBytes, elementCount, type NdArray, type TypedArray } from '../ffi/arrays.js';
import { DTYPES, type DType, MAX_RANK } from '../signature/types.js';
import { MAGIC, TYPE_CODES } from './format.js';

/** Aligned, in this machine's byte order, and with `strides` only if the file is in Fortran order. */
export interface NpyArray extends NdArray {
  readonly dtype: DType;
}

interface Header {
  readonly dtype: DType;
  readonly shape: number[];
  readonly bigEndian: boolean;
  readonly fortranOrder: boolean;
  readonly dataOffset: number;
}

const MOST_HEADER_BYTES = 65_536;
const MOST_DATA_BYTES = 2 ** 31 - 1;
const DAMAGED = 'its header is damaged. Save it again with numpy.save';

function parseType(descriptor: string | undefined): Pick<Header, 'dtype' | 'bigEndian'> {
  const [, order, code] = /^([<>|=]?)(.*)$/.exec(descriptor ?? 'a record') ?? [];
  const dtype = DTYPES.find((candidate) => TYPE_CODES[candidate] === code);
  if (dtype) return { dtype, bigEndian: order === '>' };
  throw new Error(`its type is ${descriptor ?? 'a record'}. Save it as one of ${DTYPES.join(', ')}`);
}

function parseHeader(start: Buffer): Header {
  if (start.toString('latin1', 0, 2) === 'PK')
    throw new Error('it is an .npz archive. Save each array with numpy.save');
  if (start.toString('latin1', 0, 23) === 'version https://git-lfs')
    throw new Error("it is a Git LFS pointer. Run 'git lfs pull'");
  if (start.length < 12 || !start.subarray(0, 6).equals(MAGIC))
    throw new Error('it is not an .npy file. Save it with numpy.save');
  const major = start[6];
  const [textOffset, textBytes] = major === 1 ? [10, start.readUInt16LE(8)] : [12, start.readUInt32LE(8)];
  const dataOffset = textOffset + textBytes;
  if (major < 1 || major > 3 || dataOffset > start.length) throw new Error(DAMAGED);
  const text = start.toString('latin1', textOffset, dataOffset).replaceAll('"', "'").replace(/\s/g, '');
  const order = /'fortran_order':(True|False)[,}]/.exec(text)?.[1];
  const extents = /'shape':\(((?:\d+L?,)*(?:\d+L?)?)\)[,}]/.exec(text)?.[1];
  if (order === undefined || extents === undefined || !/^\{.*'descr':.*\}$/.test(text)) throw new Error(DAMAGED);
  const shape = (extents.match(/\d+/g) ?? []).map(Number);
  if (shape.length > MAX_RANK) throw new Error(`its rank is ${shape.length}, and the limit is ${MAX_RANK}`);
  if (!shape.every(Number.isSafeInteger)) throw new Error(DAMAGED);
  return {
    ...parseType(/'descr':'([ -&(-~]{1,16})'/.exec(text)?.[1]),
    shape,
    fortranOrder: order === 'True',
    dataOffset,
  };
}

function readFully(file: number, into: Uint8Array, position: number): void {
  for (let done = 0; done < into.length; ) {
    const count = readSync(file, into, done, into.length - done, position + done);
    if (count === 0) throw new Error('it became shorter while it was read');
    done += count;
  }
}

function swapBytes(data: TypedArray): void {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (data.BYTES_PER_ELEMENT === 2) bytes.swap16();
  if (data.BYTES_PER_ELEMENT === 4) bytes.swap32();
  if (data.BYTES_PER_ELEMENT === 8) bytes.swap64();
}

function readOpenFile(file: number): NpyArray {
  const found = fstatSync(file);
  if (!found.isFile()) throw new Error('it is not a plain file');
  const start = Buffer.alloc(Math.min(found.size, MOST_HEADER_BYTES));
  readFully(file, start, 0);
  const { dtype, shape, bigEndian, fortranOrder, dataOffset } = parseHeader(start);
  const [bytes, held] = [elementCount(shape) * elementBytes(dtype), found.size - dataOffset];
  if (bytes !== held) {
    throw new Error(`its shape needs ${bytes} bytes, but it holds ${held}: it is truncated or damaged. Save it again`);
  }
  if (bytes > MOST_DATA_BYTES) throw new Error('it is over the limit of 2 GiB. Split the batch');
  const { data } = allocate(dtype, shape);
  readFully(file, new Uint8Array(data.buffer, data.byteOffset, bytes), dataOffset);
  if (bigEndian) swapBytes(data);
  return { data, shape, dtype, strides: fortranOrder ? denseStrides(shape.toReversed()).reverse() : undefined };
}

export function readNpy(path: string): NpyArray {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return readOpenFile(file);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new TensorbridgeError(`cannot read '${path}': ${missing ? 'there is no such file' : messageOf(error)}.`);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
