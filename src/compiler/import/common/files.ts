import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { messageOf, TensorbridgeError } from '../../../errors.js';
import { LIMITS } from '../../limits.js';
import { DamagedModel, quoted } from '../../refusal.js';
import { CannotCompile } from './gaps.js';

function unreadable(path: string, cause: string): TensorbridgeError {
  return new TensorbridgeError(`cannot read ${quoted(path)} (${cause}). Copy the whole model, with all of its files.`);
}

/** Reads parts of a model's files, within the limits on size. */
export class ModelFiles {
  private bytesRead = 0;

  /** `length` bytes from `offset`, or all that follow it. */
  read(path: string, offset = 0, length?: number): Buffer {
    try {
      const status = statSync(path);
      if (!status.isFile()) throw unreadable(path, 'it is not a plain file');
      if (status.size < 1024 && readExactly(path, 0, status.size).includes('version https://git-lfs'))
        throw new TensorbridgeError(`${quoted(path)} is a Git LFS pointer, not the data itself. Run 'git lfs pull'.`);
      const wanted = length ?? status.size - offset;
      if (!(offset >= 0 && wanted >= 0 && offset + wanted <= status.size)) {
        throw new DamagedModel(path, `it has ${status.size} bytes, and ${wanted} are needed from byte ${offset}`);
      }
      this.count(path, wanted);
      return readExactly(path, offset, wanted);
    } catch (error) {
      if (!Object.hasOwn(error as Error, 'syscall')) throw error;
      throw unreadable(path, (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'it is missing' : messageOf(error));
    }
  }

  private count(path: string, bytes: number): void {
    this.bytesRead += bytes;
    if (bytes <= LIMITS.fileBytes && this.bytesRead <= LIMITS.weightBytes) return;
    throw new CannotCompile(
      `${quoted(path)} is too large to compile: the limits are ${LIMITS.fileBytes / 2 ** 30} GiB for a file or a ` +
        `tensor and ${LIMITS.weightBytes / 2 ** 30} GiB in all. Load the model itself, on its runtime back end.`,
    );
  }
}

function readExactly(path: string, offset: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const file = openSync(path, 'r');
  try {
    for (let done = 0; done < length; ) {
      const got = readSync(file, bytes, done, length - done, offset + done);
      if (got === 0) throw new DamagedModel(path, 'it shrank while it was read');
      done += got;
    }
  } finally {
    closeSync(file);
  }
  return bytes;
}
