import { existsSync, mkdirSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

/** Makes the folder and its parents. Node's own recursive mkdir never returns from a place such as /proc. */
export function makeFolder(path: string, mode?: number): void {
  const parent = dirname(resolve(path));
  if (!existsSync(parent) && parent !== resolve(path)) makeFolder(parent);
  try {
    mkdirSync(path, mode);
  } catch (error) {
    if (!existsSync(path) || !statSync(path).isDirectory()) throw error;
  }
}
