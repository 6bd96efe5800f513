import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { messageOf, TensorbridgeError } from './errors.js';

type FileContent = string | Uint8Array;

/** A free name beside `path`, so that a rename onto `path` is atomic. */
export function temporarySibling(path: string): string {
  return join(dirname(path), `.tensorbridge-${randomUUID()}`);
}

/** Writes every file in full before any takes its name, so a failure leaves the old ones as they were. */
export function writeFilesAtomically(files: ReadonlyMap<string, FileContent>): void {
  const written = new Map<string, string>();
  let current = '';
  try {
    for (const [path, content] of files) {
      current = path;
      if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) throw new Error('it is not a plain file');
      mkdirSync(dirname(path), { recursive: true });
      const temporary = temporarySibling(path);
      written.set(path, temporary);
      writeFileSync(temporary, content);
    }
    for (const [path, temporary] of written) renameSync(temporary, path);
  } catch (error) {
    for (const temporary of written.values()) rmSync(temporary, { force: true });
    throw new TensorbridgeError(
      `cannot write '${current}' (${messageOf(error)}). Choose a place that you can write to.`,
    );
  }
}

export function writeFileAtomically(path: string, content: FileContent): void {
  writeFilesAtomically(new Map([[path, content]]));
}

export function isSameFile(first: string, second: string): boolean {
  try {
    const [a, b] = [statSync(first), statSync(second)];
    return a.dev === b.dev && a.ino === b.ino;
  } catch {
    return false;
  }
}

function newFolder(purpose: string): string {
  return resolve(mkdtempSync(join(tmpdir(), `tensorbridge-${purpose}-`)));
}

/** Gives `work` a new folder, by its absolute path, and removes that afterwards. */
export async function inTemporaryFolder<T>(purpose: string, work: (folder: string) => T | Promise<T>): Promise<T> {
  const folder = newFolder(purpose);
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const foldersUntilExit: string[] = [];

/** A new folder, by its absolute path, that is removed when the process ends. */
export function folderUntilExit(purpose: string): string {
  if (foldersUntilExit.length === 0) {
    process.once('exit', () => {
      for (const folder of foldersUntilExit) rmSync(folder, { recursive: true, force: true });
    });
  }
  foldersUntilExit.push(newFolder(purpose));
  return foldersUntilExit.at(-1) as string;
}
