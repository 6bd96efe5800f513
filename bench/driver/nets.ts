import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Signature } from '../../dist/signature/types.js';
import { homeFolder } from '../../dist/toolchain/places.js';
import { runQuietly } from '../../dist/toolchain/programs.js';
import type { RuntimeName } from '../../dist/toolchain/runtimes.js';
import { artefact, SOURCE } from './artefacts.js';

export interface Net {
  readonly name: string;
  /** Which targets hold for it. */
  readonly family: 'tiny' | 'column' | 'wide' | 'other';
  readonly dtype: 'float32' | 'float64';
  /** An image's height and width, or nothing for dense layers. */
  readonly grid: readonly number[];
  readonly widths: readonly number[];
  readonly batches: readonly number[];
}

export type Peer = Exclude<RuntimeName, 'armnn'>;

export const NETS: readonly Net[] = JSON.parse(readFileSync(join(SOURCE, 'nets.json'), 'utf8'));

const FORMATS: Readonly<Record<Peer, { format: string; file: string }>> = {
  tensorflow: { format: 'tensorflow', file: 'saved_model' },
  torch: { format: 'torch', file: 'model.pt' },
  onnxruntime: { format: 'onnx', file: 'model.onnx' },
};

export function modelPath(net: Net, runtime: Peer): string {
  const { format, file } = FORMATS[runtime];
  const python = join(homeFolder(), 'python', 'bin', 'python');
  const folder = artefact(`nets-${format}`, ['make_nets.py', 'nets.json'], [], (path) =>
    runQuietly(`make the networks with ${python}`, python, [join(SOURCE, 'make_nets.py'), format, path]),
  );
  return join(folder, net.name, file);
}

export function signatureOf({ dtype, grid, widths }: Net): Signature {
  return {
    inputs: [{ name: 'x', dtype, shape: [null, ...grid, widths[0]] }],
    outputs: [{ name: 'y', dtype, shape: [null, ...grid, widths[widths.length - 1]] }],
  };
}

/** Two for each multiply-add in the layers' products; activations are not counted. */
export function operationsPerRow({ grid, widths }: Net): number {
  const perWeight = grid.reduce((count, extent) => count * 3 * extent, 2);
  return perWeight * widths.slice(1).reduce((count, width, i) => count + width * widths[i], 0);
}
