// NumPy's archives of several arrays.
import AdmZip from 'adm-zip';
import { messageOf, TensorbridgeError } from '../errors.js';
import type { Ownership } from '../files.js';
import { quoted } from '../signature/text.js';
import { encodeNpy } from './encode.js';
import { decodeNpy, MOST_BYTES, type NpyArray, readData } from './read.js';

const COMMENT = 'Written by tensorbridge';

export const OUR_NPZ: Ownership = {
  kind: 'a file from `tensorbridge weights`',
  isOurs: (present) => present.toString('latin1', Math.max(0, present.length - COMMENT.length)) === COMMENT,
};

export function encodeNpz(arrays: ReadonlyMap<string, NpyArray>): Uint8Array {
  const archive = new AdmZip();
  for (const [name, array] of arrays) archive.addFile(`${name}.npy`, Buffer.from(encodeNpy(array)));
  archive.addZipComment(COMMENT);
  return archive.toBuffer();
}

function membersOf(bytes: Buffer): AdmZip.IZipEntry[] {
  try {
    // macOS adds a hidden twin of each file to a zip archive.
    return new AdmZip(bytes).getEntries().filter(({ entryName }) => /^(?!__MACOSX\/).*\.npy$/s.test(entryName));
  } catch (error) {
    throw new Error(`it is cut short or damaged (${messageOf(error)}). Save it again with numpy.savez`);
  }
}

/** A reader for each key of an .npz, or the array of an .npy. An array that is never read may be of any type. */
export function readArrays(path: string): Map<string, () => NpyArray> | NpyArray {
  const reader = (key: string, member: AdmZip.IZipEntry) => (): NpyArray => {
    try {
      if (member.header.size > MOST_BYTES) throw new Error('it is over the limit of 2 GiB. Use fewer rows');
      return decodeNpy(member.getData());
    } catch (error) {
      throw new TensorbridgeError(`cannot read ${quoted(key)} in '${path}': ${messageOf(error)}.`);
    }
  };
  return readData(path, (bytes) => {
    if (bytes.toString('latin1', 0, 2) !== 'PK') return decodeNpy(bytes);
    const members = membersOf(bytes).map((member) => [member.entryName.slice(0, -'.npy'.length), member] as const);
    if (members.length === 0) throw new Error('it holds no array. Save some with numpy.savez');
    return new Map(members.map(([key, member]) => [key, reader(key, member)]));
  });
}
