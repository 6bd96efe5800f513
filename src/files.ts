import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { messageOf, TensorbridgeError } from './errors.js';
import { makeFolder } from './folders.js';

type FileContent = string | Uint8Array;

/** Tells the files that a writer may replace from the user's own. */
export interface Ownership {
  /** Completes "it is not", as in "a plan". */
  readonly kind: string;
  readonly isOurs: (present: Buffer) => boolean;
}

/** A temporary name goes on with its process's id, so that what a killed one left can be told from what is in use. */
const TEMPORARY = `.tensorbridge-${hostname().replace(/\W/g, '_')}-`;

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

function removeLeftovers(folder: string): void {
  try {
    for (const name of readdirSync(folder)) {
      if (name.startsWith(TEMPORARY) && hasEnded(Number.parseInt(name.slice(TEMPORARY.length), 10)))
        rmSync(join(folder, name), { recursive: true, force: true });
    }
  } catch {
    // They are another user's, or the folder cannot be listed. Neither stops the writing.
  }
}

/** A free name beside `path`, so that a rename onto `path` is atomic. */
export function temporarySibling(path: string): string {
  removeLeftovers(dirname(path));
  return join(dirname(path), `${TEMPORARY}${process.pid}-${randomUUID()}`);
}

/** Fails unless `path` is free, empty, or ours to replace. */
export function checkReplaceable(path: string, ownership?: Ownership): void {
  let obstacle: string | undefined;
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (found && !found.isFile()) obstacle = 'a plain file';
    else if (found?.size && ownership && !ownership.isOurs(readFileSync(path))) obstacle = ownership.kind;
  } catch (error) {
    throw cannotWrite(path, error);
  }
  if (obstacle)
    throw new TensorbridgeError(`'${path}' exists, and is not ${obstacle}. Write to another place, or remove it.`);
}

export function cannotWrite(path: string, error: unknown): TensorbridgeError {
  return new TensorbridgeError(`cannot write '${path}' (${messageOf(error)}). Choose a place that you can write to.`);
}

/** Writes every file in full before any takes its name, so a failure leaves the old ones as they were. */
export function writeFilesAtomically(files: ReadonlyMap<string, FileContent>, ownership?: Ownership): void {
  for (const path of files.keys()) checkReplaceable(path, ownership);
  const written = new Map<string, string>();
  let current = '';
  try {
    for (const [path, content] of files) {
      current = path;
      makeFolder(dirname(path));
      const temporary = temporarySibling(path);
      written.set(path, temporary);
      writeFileSync(temporary, content);
    }
    for (const [path, temporary] of written) renameSync(temporary, path);
  } catch (error) {
    for (const temporary of written.values()) rmSync(temporary, { force: true });
    throw cannotWrite(current, error);
  }
}

export function writeFileAtomically(path: string, content: FileContent, ownership?: Ownership): void {
  writeFilesAtomically(new Map([[path, content]]), ownership);
}

const folders: string[] = [];

/** A new folder, by its absolute path, that is removed when the process ends. */
export function folderUntilExit(purpose: string): string {
  if (folders.length === 0) {
    process.once('exit', () => {
      for (const folder of folders) rmSync(folder, { recursive: true, force: true });
    });
  }
  const folder = `${temporarySibling(resolve(tmpdir(), purpose))}-${purpose}`;
  mkdirSync(folder, { mode: 0o700 });
  folders.push(folder);
  return folder;
}

/** The same, for a folder that is large enough to remove as soon as `work` is done. */
export async function inTemporaryFolder<T>(purpose: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = folderUntilExit(purpose);
  return work(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}
