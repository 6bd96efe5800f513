// The networks. Each is exported when it is first needed, and kept.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Signature } from '../../dist/signature/types.js';
import { runQuietly } from '../../dist/toolchain/programs.js';
import { artefact, PYTHON, SOURCE } from './artefacts.js';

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

const FILES = { tensorflow: 'saved_model', torch: 'model.pt', onnx: 'model.onnx' } as const;
export type Format = keyof typeof FILES;

export function chainNamed(name: string): Chain | undefined {
  return CHAINS.find((chain) => chain.name === name);
}

function exported(name: string, script: string, what: string): string {
  return artefact(name, [script, 'nets.json'], [], (path) =>
    runQuietly(`export ${name} with ${PYTHON}`, PYTHON, [join(SOURCE, script), what, path]),
  );
}

function folderOf(net: string, format: Format): string {
  if (chainNamed(net)) return join(exported(`chains-${format}`, 'make_nets.py', format), net);
  return exported(net, 'make_families.py', net);
}

export function modelPath(net: string, format: Format): string {
  return join(folderOf(net, format), FILES[format]);
}

export function signatureOf(net: string): Signature {
  const chain = chainNamed(net);
  if (!chain) return JSON.parse(readFileSync(join(folderOf(net, 'onnx'), 'signature.json'), 'utf8'));
  const { dtype, grid, widths } = chain;
  return {
    inputs: [{ name: 'x', dtype, shape: [null, ...grid, widths[0]] }],
    outputs: [{ name: 'y', dtype, shape: [null, ...grid, widths[widths.length - 1]] }],
  };
}

/** Two for each multiply-add in the layers' products; activations are not counted. */
export function operationsPerRow({ grid, widths }: Chain): number {
  const perWeight = grid.reduce((count, extent) => count * 3 * extent, 2);
  return perWeight * widths.slice(1).reduce((count, width, i) => count + width * widths[i], 0);
}
