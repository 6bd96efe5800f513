import { existsSync } from 'node:fs';
import { UsageError } from '../errors.js';
import { quoted, quotedList } from '../signature/text.js';
import type { TensorSpec } from '../signature/types.js';
import { readArrays } from './npz.js';
import type { NpyArray } from './read.js';

export interface NamedPath {
  /** The tensor's name, which a lone one may leave out. */
  readonly name?: string;
  readonly path: string;
  /** Values that are in no file. */
  readonly values?: NpyArray;
}

/** One array. Its `path` is only for messages. */
export interface NamedFile extends NamedPath {
  readonly read: () => NpyArray;
  /** It is one of a whole .npz, which may hold arrays for other uses too. */
  readonly isMember?: boolean;
}

/** Reads `NAME=FILE` or `FILE`. Either part may hold `=` itself, so a file that exists decides. */
export function parseNamedFile(text: string): NamedPath {
  const splits = [...text.matchAll(/=/g)].map(({ index }) => ({
    name: text.slice(0, index),
    path: text.slice(index + 1),
  }));
  return [{ path: text }, ...splits].find(({ path }) => existsSync(path)) ?? splits[0] ?? { path: text };
}

/** The array of an .npy, all those of an .npz or, with a name, that one of them. */
export function namedArrays({ name, path, values }: NamedPath): NamedFile[] {
  const found = values ?? readArrays(path);
  if (!(found instanceof Map)) return [{ name, path, read: () => found }];
  const members = [...found].map(([key, read]) => ({ name: key, path: `${path}[${key}]`, read, isMember: true }));
  if (name === undefined) return members;
  const chosen = members.length === 1 ? members[0] : members.find((member) => member.name === name);
  if (chosen) return [{ ...chosen, name, isMember: false }];
  throw new UsageError(`'${path}' has no array ${quoted(name)}. It has ${quotedList(found.keys())}.`);
}

export function openFiles(texts: readonly string[] = []): NamedFile[] {
  return texts.map(parseNamedFile).flatMap(namedArrays);
}

/** The file for each tensor. An archive's other arrays are left out, so that one archive can hold a whole case. */
export function matchFiles(
  role: string,
  tensors: readonly { name: string }[],
  files: readonly NamedFile[],
): NamedFile[] {
  if (tensors.length === 1 && files.length === 1) return [files[0]];
  const listed = `The model's ${role}s: ${quotedList(tensors.map(({ name }) => name))}.`;
  const known = files.filter(({ name, isMember }) => !isMember || tensors.some((tensor) => tensor.name === name));
  const others = files.flatMap((file) => (known.includes(file) ? [] : [file.name as string]));
  for (const { name, path } of known) {
    if (name === undefined) throw new UsageError(`say which ${role} '${path}' is, as NAME=FILE. ${listed}`);
    if (!tensors.some((tensor) => tensor.name === name))
      throw new UsageError(`there is no ${role} '${name}'. ${listed}`);
  }
  return tensors.map(({ name }) => {
    const given = files.filter((file) => file.name === name);
    if (given.length === 1) return given[0];
    const more = others.length
      ? ` The archive has ${quotedList(others)}: save it with the ${role}s' names as keys.`
      : '';
    throw new UsageError(`${role} '${name}' needs one file, as NAME=FILE, and has ${given.length}. ${listed}${more}`);
  });
}

export function specsFromFiles(files: readonly NamedFile[]): TensorSpec[] {
  return files.map((file) => {
    if (file.name === undefined && files.length > 1)
      throw new UsageError(`say which input '${file.path}' is, as NAME=FILE`);
    const { dtype, shape } = file.read();
    return { name: file.name ?? 'input', dtype, shape };
  });
}
