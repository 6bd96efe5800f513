// Our plans and Fortran callers, as this checkout or another one makes them. They are kept until that one changes.
import { createHash } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Callers from '../../dist/bench/caller.js';
import type { CompileOptions } from '../../dist/compiler/compile.js';
import { inTemporaryFolder } from '../../dist/files.js';
import type * as Models from '../../dist/models/open.js';
import type { ModelFormat, Signature } from '../../dist/signature/types.js';
import { PACKAGE_ROOT } from '../../dist/toolchain/places.js';
import { artefact, OF_THIS_TREE } from './artefacts.js';
import type { Format } from './nets.js';

const digests = new Map<string, string>();

function digestOf(folder: string): string {
  if (!digests.has(folder)) {
    const hash = createHash('sha256');
    const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name));
    for (const path of paths.sort()) if (statSync(path).isFile()) hash.update(readFileSync(path));
    digests.set(folder, hash.digest('hex'));
  }
  return digests.get(folder) as string;
}

/** Another checkout is taken to change seldom. */
const placeFor = (tree: string): string | undefined => (tree === PACKAGE_ROOT ? OF_THIS_TREE : undefined);

function moduleOf<T>(tree: string, path: string): Promise<T> {
  return import(pathToFileURL(join(tree, 'dist', path)).href);
}

export function planOf(
  model: string,
  format: Format,
  options: CompileOptions,
  tree: string = PACKAGE_ROOT,
): Promise<string> {
  const make = async (path: string): Promise<void> => {
    const { compileModel } = await moduleOf<typeof Models>(tree, 'models/open.js');
    writeFileSync(path, await compileModel(format as ModelFormat, model, {}, options));
  };
  return artefact('plan', [], [digestOf(join(tree, 'dist')), model, options], make, placeFor(tree));
}

/** A caller finds only the plug-ins that were prepared when it was built, so each `runtime` has its own. */
export function callerOf(
  signature: Signature,
  options: Parameters<typeof Callers.buildCaller>[2],
  tree: string = PACKAGE_ROOT,
  runtime?: string,
): Promise<string> {
  const make = async (path: string): Promise<void> => {
    const { buildCaller } = await moduleOf<typeof Callers>(tree, 'bench/caller.js');
    await inTemporaryFolder('bench', async (folder) => copyFileSync(buildCaller(folder, signature, options), path));
  };
  const sources = ['dist', 'c-shim'].map((name) => digestOf(join(tree, name)));
  return artefact('caller', [], [sources, process.env.FC, signature, options, runtime], make, placeFor(tree));
}
