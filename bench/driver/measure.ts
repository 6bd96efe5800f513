import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildCaller } from '../../dist/bench/caller.js';
import { type Network, runRace, type Timing } from '../../dist/bench/race.js';
import type { Contender } from '../../dist/bench/session.js';
import { compileModel } from '../../dist/compiler/compile.js';
import { TensorbridgeError } from '../../dist/errors.js';
import { inTemporaryFolder } from '../../dist/files.js';
import type { TensorSpec } from '../../dist/signature/types.js';
import { seededInputs } from '../../dist/verify/inputs.js';
import type { Values } from '../../dist/verify/values.js';
import { modelPath, type Net, type Peer, signatureOf } from './nets.js';
import { peerProgram } from './programs.js';

/** A peer comes first, so that all others must match its outputs. Rivals are neighbours, so that their turns are too. */
export const CONTENDERS = [
  'tensorflow-peer',
  'tensorflow',
  'torch-peer',
  'torch',
  'onnxruntime',
  'onnxruntime-peer',
  'native',
  'native-avx2',
] as const;

export type ContenderId = (typeof CONTENDERS)[number];

/** One network at one batch size. */
export interface Row {
  readonly net: Net;
  readonly batch: number;
  readonly timings: Partial<Record<ContenderId, Timing>>;
}

function contender(id: ContenderId, net: Net, caller: string, folder: string): Contender {
  const [backend, variant] = id.split('-');
  if (backend === 'native') {
    const model = join(folder, `${id}.tbm`);
    writeFileSync(model, compileModel('onnx', modelPath(net, 'onnxruntime')));
    return { id, program: caller, model, env: variant ? { TENSORBRIDGE_ISA: variant } : {} };
  }
  const model = modelPath(net, backend as Peer);
  if (!variant) return { id, program: caller, model };
  return {
    id,
    program: peerProgram(backend as Peer),
    model,
    env: { PEER_OUTPUT_WIDTH: `${net.widths.at(-1)}` },
  };
}

/** Mean 0 and variance 1, as normalised inputs have. Rows of one sign would agree on more zeros, which the engine skips. */
function normalisedInputs(specs: readonly TensorSpec[], batch: number): Values[] {
  const inputs = seededInputs(specs, 0, batch);
  for (const { data } of inputs) {
    for (let i = 0; i < data.length; i++) data[i] = ((Number(data[i]) - 0.55) / 0.9) * Math.sqrt(12);
  }
  return inputs;
}

export function measure(net: Net, ids: readonly ContenderId[], launches: number): Promise<Row[]> {
  return inTemporaryFolder('bench', async (folder) => {
    const { inputs, outputs } = signatureOf(net);
    const caller = buildCaller(folder, { inputs, outputs });
    const network: Network = { inputs: new Map(net.batches.map((batch) => [batch, normalisedInputs(inputs, batch)])), outputs };
    const entrants = ids.map((id) => ({ ...contender(id, net, caller, folder), network }));
    const { timings, failures } = await runRace({ entrants, folder, cores: 1, launches });
    for (const { id, batch, reason } of failures) {
      throw new TensorbridgeError(`${id} failed on ${net.name} at batch ${batch}: ${reason}`);
    }
    return net.batches.map((batch) => ({
      net,
      batch,
      timings: Object.fromEntries(
        timings.filter((timing) => timing.batch === batch).map((timing) => [timing.id, timing]),
      ),
    }));
  });
}
