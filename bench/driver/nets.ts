// The networks. Each is exported when it is first needed, and kept.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Signature } from '../../dist/signature/types.js';
import { runQuietly } from '../../dist/toolchain/programs.js';
import { artefact, INSTALLED, PYTHON, SOURCE } from './artefacts.js';

/** A chain of dense layers or of convolutions, which make_nets.py writes in every format. */
export interface Chain {
  readonly name: string;
  /** Which targets hold for it. */
  readonly family: 'tiny' | 'column' | 'wide' | 'other';
  readonly dtype: 'float32' | 'float64';
  /** An image's height and width, or nothing for dense layers. */
  readonly grid: readonly number[];
  readonly widths: readonly number[];
  readonly batches: readonly number[];
}

export const CHAINS: readonly Chain[] = JSON.parse(readFileSync(join(SOURCE, 'nets.json'), 'utf8'));

const FILES = {
  tensorflow: 'saved_model',
  torch: 'model.pt',
  onnx: 'model.onnx',
  layers: 'layers.bin',
  'exported-program': 'model.pt2',
  jax: 'model.jax',
} as const;
export type Format = keyof typeof FILES;

/** By the first word of their names, the scripts of the nets that are compiled from .pt2. */
const SCRIPTS: Readonly<Record<string, string>> = {
  atoms: 'nets/atoms.py',
  fourier: 'nets/fourier.py',
  flax: 'nets/flax_pair.py',
};
const scriptOf = (net: string): string | undefined => SCRIPTS[net.split(/[-_]/)[0]];

/** What one row costs at least. */
export interface Work {
  /** Two for each multiply-add in the layers' products; activations are not counted. */
  readonly operations: number;
  readonly weightBytes: number;
}

export interface Net extends Signature {
  readonly work?: Work;
  /** Its TorchScript differentiates itself. */
  readonly gradients?: boolean;
}

export function chainNamed(name: string): Chain | undefined {
  return CHAINS.find((chain) => chain.name === name);
}

export const sourceFormat = (net: string): Format => (scriptOf(net) ? 'exported-program' : 'onnx');

export async function folderOf(net: string, format: Format = 'onnx'): Promise<string> {
  const [script, ...args] = chainNamed(net) ? ['make_nets.py', format] : [scriptOf(net) ?? 'make_families.py'];
  const name = [basename(script, '.py'), ...args].join('-');
  const command = [`PYTHONPATH=${join(INSTALLED, 'site')}`, PYTHON, join(SOURCE, script), ...args];
  const folder = await artefact(name, args.length ? [script, 'nets.json'] : [script], [], (path) =>
    runQuietly(`run ${script}`, 'env', [...command, path]),
  );
  return join(folder, net);
}

export async function modelPath(net: string, format: Format): Promise<string> {
  return join(await folderOf(net, format), FILES[format]);
}

export function workOf({ grid, widths, dtype }: Chain): Work {
  const weights = 3 ** grid.length * widths.slice(1).reduce((count, width, i) => count + width * widths[i], 0);
  const operations = grid.reduce((count, extent) => count * extent, 2 * weights);
  return { operations, weightBytes: weights * (dtype === 'float64' ? 8 : 4) };
}

export async function describe(net: string): Promise<Net> {
  const chain = chainNamed(net);
  if (!chain) return JSON.parse(readFileSync(join(await folderOf(net), 'signature.json'), 'utf8'));
  const { dtype, grid, widths } = chain;
  return {
    inputs: [{ name: 'x', dtype, shape: [null, ...grid, widths[0]] }],
    outputs: [{ name: 'y', dtype, shape: [null, ...grid, widths[widths.length - 1]] }],
    work: workOf(chain),
  };
}
