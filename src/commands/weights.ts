import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { TensorbridgeError, UsageError } from '../errors.js';
import { writeFileAtomically } from '../files.js';
import { identifyModel } from '../models/identify.js';
import { encodeNpz, OUR_NPZ } from '../npy/npz.js';
import { shellWord } from '../signature/text.js';
import { print } from './output.js';

async function weights(path: string, { out }: { out: string }): Promise<void> {
  if (!/\.npz$/i.test(out)) throw new UsageError(`'${out}' is no name for the weights. Give -o one that ends in .npz.`);
  const remedy = 'tensorbridge compile MODEL -o net.tbm --trainable';
  if (identifyModel(path).format !== 'plan') {
    throw new TensorbridgeError(
      `'${path}' is not a plan. Make one with: ${remedy.replace('MODEL', () => shellWord(path))}`,
    );
  }
  // The other commands start faster without the compiler.
  const { namedWeights } = await import('../npy/weights.js');
  const arrays = namedWeights(readFileSync(path));
  if (arrays.size === 0)
    throw new TensorbridgeError(`'${path}' keeps no weights by name. Make a plan that does with: ${remedy}`);
  writeFileAtomically(out, encodeNpz(arrays), OUR_NPZ);
  print(`Wrote ${arrays.size} arrays to ${out}.`);
}

export function addWeightsCommand(program: Command): void {
  program
    .command('weights')
    .summary("write a trainable plan's weights for Python")
    .description("write a trainable plan's weights, by name, for NumPy and PyTorch")
    .argument('<plan>')
    .requiredOption('-o, --out <file>', 'the file to write, as in weights.npz')
    .action(weights);
}
