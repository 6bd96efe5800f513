import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { cCompilerNames, findProgram, outputOf } from './programs.js';
import type { Runtime } from './runtimes.js';

export const CXX_LIBRARY = 'libstdc++.so.6';

/** 30 for libstdc++.so.6.0.30; -1 for a file that is missing. */
export function cxxLibraryRevision(path: string): number {
  return existsSync(path) ? Number(/\.so\.6\.0\.(\d+)$/.exec(realpathSync(path))?.[1] ?? -1) : -1;
}

/** The libstdc++ that serves all these runtimes and their plug-ins. A process can load only one. */
export function newestCxxLibrary(runtimes: readonly Runtime[]): string | undefined {
  if (runtimes.length === 0) return undefined;
  // A wheel's folder is three levels below its environment's lib.
  const brought = runtimes.flatMap(({ root }) => [join(root, 'lib', CXX_LIBRARY), join(root, '../../..', CXX_LIBRARY)]);
  // A Python package runs plans where there is no compiler, whatever runtimes its environment holds.
  const compiler = findProgram(...cCompilerNames());
  const compilers = (compiler && outputOf(compiler, [`-print-file-name=${CXX_LIBRARY}`])) ?? '';
  return [compilers, ...brought]
    .filter((path) => cxxLibraryRevision(path) >= 0)
    .sort((a, b) => cxxLibraryRevision(b) - cxxLibraryRevision(a))[0];
}
