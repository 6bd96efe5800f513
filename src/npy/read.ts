import { readFileSync, statSync } from 'node:fs';
import { messageOf, TensorbridgeError } from '../errors.js';
import { denseStrides, elementCount, type NdArray, type TypedArray, typedView } from '../ffi/arrays.js';
import { DTYPES, type DType, MAX_RANK } from '../signature/types.js';
import { MAGIC, TYPE_CODES, WIDENED } from './format.js';

/** In this machine's byte order, and with `strides` only if the file is in Fortran order. */
export interface NpyArray extends NdArray {
  readonly dtype: DType;
  /** It was saved as float16, so it has only three digits. */
  readonly isHalf?: boolean;
}

interface Header {
  readonly dtype: DType;
  /** NumPy's, as in `f4`. */
  readonly code: string;
  readonly shape: number[];
  readonly bigEndian: boolean;
  readonly fortranOrder: boolean;
  readonly dataOffset: number;
}

const MOST_HEADER_BYTES = 65_536;
export const MOST_BYTES = 2 ** 31 - 1;
const DAMAGED = 'its header is damaged. Save it again with numpy.save';

function parseType(descriptor: string | undefined): Pick<Header, 'dtype' | 'code' | 'bigEndian'> {
  const [, order, code] = /^([<>|=]?)(.*)$/.exec(descriptor ?? 'a record') ?? [];
  const dtype = DTYPES.find((candidate) => TYPE_CODES[candidate] === code) ?? (/^[fu]\d$/.test(code) && WIDENED[code]);
  if (dtype) return { dtype, code, bigEndian: order === '>' };
  throw new Error(`its type is ${descriptor ?? 'a record'}. Save it as one of ${DTYPES.join(', ')}`);
}

function parseHeader(start: Buffer): Header {
  if (start.length < 12 || !start.subarray(0, 6).equals(MAGIC))
    throw new Error('it is not an .npy or .npz file. Save it with numpy.save, or unpack it');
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

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? Number.NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

function typed(buffer: ArrayBuffer, { code, dtype }: Header): TypedArray {
  if (code === 'f2') return Float32Array.from(new Uint16Array(buffer), fromHalf);
  if (code === 'u2') return Int32Array.from(new Uint16Array(buffer));
  if (code === 'u4') return BigInt64Array.from(new Uint32Array(buffer), BigInt);
  const data = typedView(dtype, buffer, 0, buffer.byteLength);
  if (code === 'u8' && data.some((value) => value < 0)) throw new Error('it holds a value that is too large for int64');
  return data;
}

/** Bytes past the array are no fault: a `record` that was killed leaves some. */
export function decodeNpy(file: Buffer): NpyArray {
  const header = parseHeader(file.subarray(0, MOST_HEADER_BYTES));
  const { dtype, code, shape, bigEndian, fortranOrder, dataOffset } = header;
  const width = Number(code.slice(1));
  const [bytes, held] = [elementCount(shape) * width, file.length - dataOffset];
  if (!(bytes <= held))
    throw new Error(`its shape needs ${bytes} bytes, but it holds ${held}: it is truncated or damaged. Save it again`);
  const { buffer } = new Uint8Array(file.subarray(dataOffset, dataOffset + bytes));
  const bits = (code[0] === 'c' ? 4 : 8) * width;
  if (bigEndian && bits > 8) Buffer.from(buffer)[`swap${bits as 16 | 32 | 64}`]();
  const strides = fortranOrder ? denseStrides(shape.toReversed()).reverse() : undefined;
  return { data: typed(buffer, header), shape, dtype, strides, isHalf: code === 'f2' };
}

/** Gives `decode` the file's bytes, and names the file in any failure. */
export function readData<T>(path: string, decode: (bytes: Buffer) => T): T {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found?.isFile()) throw new Error(found ? 'it is not a plain file' : 'there is no such file');
    if (found.size > MOST_BYTES) throw new Error('it is over the limit of 2 GiB. Use fewer rows');
    const bytes = readFileSync(path);
    if (bytes.toString('latin1', 0, 23) === 'version https://git-lfs')
      throw new Error("it is a Git LFS pointer. Run 'git lfs pull'");
    return decode(bytes);
  } catch (error) {
    throw new TensorbridgeError(`cannot read '${path}': ${messageOf(error)}.`);
  }
}

export function readNpy(path: string): NpyArray {
  return readData(path, decodeNpy);
}
