import { existsSync } from 'node:fs';
import { UsageError } from '../errors.js';
import { type NpyArray, readNpy } from '../npy/read.js';
import { quotedList } from './text.js';
import type { TensorSpec } from './types.js';

export interface NamedFile {
  /** The tensor's name, which a lone one may leave out. */
  readonly name?: string;
  readonly path: string;
  /** Values that are in no file. `path` then only names them in messages. */
  readonly values?: NpyArray;
}

export function valuesOf({ path, values }: NamedFile): NpyArray {
  return values ?? readNpy(path);
}

/** Reads `NAME=FILE` or `FILE`. Either part may hold `=` itself, so a file that exists decides. */
export function parseNamedFile(text: string): NamedFile {
  const splits = [...text.matchAll(/=/g)].map(({ index }) => ({
    name: text.slice(0, index),
    path: text.slice(index + 1),
  }));
  return [{ path: text }, ...splits].find(({ path }) => existsSync(path)) ?? splits[0] ?? { path: text };
}

/** The file for each tensor. */
export function matchFiles(
  role: string,
  tensors: readonly { name: string }[],
  files: readonly NamedFile[],
): NamedFile[] {
  if (tensors.length === 1 && files.length === 1) return [files[0]];
  const listed = `The model's ${role}s: ${quotedList(tensors.map(({ name }) => name))}.`;
  for (const { name, path } of files) {
    if (name === undefined) throw new UsageError(`say which ${role} '${path}' is, as NAME=FILE. ${listed}`);
    if (!tensors.some((tensor) => tensor.name === name))
      throw new UsageError(`there is no ${role} '${name}'. ${listed}`);
  }
  return tensors.map(({ name }) => {
    const given = files.filter((file) => file.name === name);
    if (given.length === 1) return given[0];
    throw new UsageError(`${role} '${name}' needs one file, as NAME=FILE, and has ${given.length}. ${listed}`);
  });
}

/** TorchScript does not describe its inputs, so their files do. */
export function specsFromFiles(files: readonly NamedFile[]): TensorSpec[] {
  return files.map((file) => {
    if (file.name === undefined && files.length > 1)
      throw new UsageError(`say which input '${file.path}' is, as NAME=FILE`);
    const { dtype, shape } = valuesOf(file);
    return { name: file.name ?? 'input', dtype, shape };
  });
}
