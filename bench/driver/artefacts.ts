// What the benchmark builds once, and keeps until its sources change.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { tell } from '../../dist/commands/output.js';
import { cacheFolder, homeFolder, PACKAGE_ROOT } from '../../dist/toolchain/places.js';

export const SOURCE: string = join(PACKAGE_ROOT, 'bench');
export const PYTHON: string = join(homeFolder(), 'python', 'bin', 'python');
/** Where bench/Makefile installs the peers and wheels that only the benchmark needs. */
export const INSTALLED: string = join(homeFolder(), 'bench');
const BUILT = join(cacheFolder(), 'bench');
/** For what changes with every edit of the product, and so should go with `make clean`. */
export const OF_THIS_TREE: string = join(PACKAGE_ROOT, 'build', 'bench');

/** The path of a file or folder that `make` writes. `sources` are in bench/; `facts` are what else it depends on. */
export async function artefact(
  name: string,
  sources: readonly string[],
  facts: unknown,
  make: (path: string) => unknown,
  parent: string = BUILT,
): Promise<string> {
  const hash = createHash('sha256').update(JSON.stringify(facts));
  for (const source of sources) hash.update(readFileSync(join(SOURCE, source)));
  const path = join(parent, `${name}-${hash.digest('hex').slice(0, 12)}`);
  if (existsSync(path)) return path;
  if (sources.length) tell(`making ${name}, once`);
  const unfinished = `${path}.${process.pid}`;
  mkdirSync(parent, { recursive: true });
  try {
    await make(unfinished);
    if (!existsSync(path)) renameSync(unfinished, path);
  } finally {
    rmSync(unfinished, { recursive: true, force: true });
  }
  return path;
}
