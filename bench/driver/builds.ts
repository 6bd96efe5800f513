// Our plans and Fortran callers, as this checkout or another one makes them. They are kept until that one changes.
import { createHash } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Callers from '../../dist/bench/caller.js';
import type { CompileOptions } from '../../dist/compiler/compile.js';
import { inTemporaryFolder } from '../../dist/files.js';
import { compileModel } from '../../dist/models/open.js';
import type { ModelFormat, Signature } from '../../dist/signature/types.js';
import { PACKAGE_ROOT } from '../../dist/toolchain/places.js';
import { outputOf, runQuietly } from '../../dist/toolchain/programs.js';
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

export function planOf(
  model: string,
  format: Format,
  options: CompileOptions,
  tree: string = PACKAGE_ROOT,
): Promise<string> {
  const make = async (path: string): Promise<void> => {
    if (tree === PACKAGE_ROOT)
      return writeFileSync(path, await compileModel(format as ModelFormat, model, {}, options));
    // Only the command line is the same from release to release.
    const command = [join(tree, 'bin/tensorbridge.js'), 'compile'];
    const help = outputOf(process.execPath, [...command, '--help']) ?? '';
    const flags = Object.entries(options)
      .filter(([name]) => help.includes(`--${name} `))
      .map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`));
    await inTemporaryFolder('bench', async (folder) => {
      const plan = join(folder, 'model.tbm');
      runQuietly(`compile with ${tree}`, process.execPath, [...command, model, '-o', plan, ...flags]);
      copyFileSync(plan, path);
    });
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
    const { buildCaller }: typeof Callers = await import(pathToFileURL(join(tree, 'dist/bench/caller.js')).href);
    await inTemporaryFolder('bench', async (folder) => copyFileSync(buildCaller(folder, signature, options), path));
  };
  const sources = ['dist', 'c-shim'].map((name) => digestOf(join(tree, name)));
  return artefact('caller', [], [sources, process.env.FC, signature, options, runtime], make, placeFor(tree));
}
