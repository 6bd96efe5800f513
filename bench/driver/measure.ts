import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Entrant, type Network, runRace, type Timing } from '../../dist/bench/race.js';
import { messageOf } from '../../dist/errors.js';
import { inTemporaryFolder } from '../../dist/files.js';
import { prepareModel } from '../../dist/models/identify.js';
import { readNpy } from '../../dist/npy/read.js';
import { type Values, zeros } from '../../dist/npy/values.js';
import type { Signature, TensorSpec } from '../../dist/signature/types.js';
import { dense, seededInputs } from '../../dist/verify/inputs.js';
import { callerOf, planOf } from './builds.js';
import { CONTENDERS, type ContenderId, procedureOf } from './contenders.js';
import { describe, folderOf, modelPath, sourceFormat, type Work } from './nets.js';
import { heldToAvx2, measureBandwidth, peerProgram } from './programs.js';

/** One network at one batch size. */
export interface Row {
  readonly net: string;
  readonly batch: number;
  readonly timings: Partial<Record<ContenderId, Timing>>;
  /** Why a contender has no timing. */
  readonly failures: Partial<Record<ContenderId, string>>;
  readonly work?: Work;
  /** GB/s from the cache that holds the weights. */
  readonly bandwidth?: number;
}

export interface Heat {
  readonly net: string;
  readonly batches: readonly number[];
  /** Given, all are called as a simulation calls, with other work on this many bytes in between. */
  readonly sweptBytes?: number;
}

export interface Conditions {
  readonly launches: number;
  readonly rounds?: number;
  readonly avx2?: boolean;
  /** Another built checkout. */
  readonly against?: string;
}

const PEER_TYPES = ['float32', 'float64', 'int64'];
/** A node's six neighbours, on a mesh that is 100 nodes wide. */
const NEIGHBOURS = [1, -1, 100, -100, 101, -101];

/** The senders or receivers of a periodic mesh of triangles. */
function edgeList(name: string, nodes: number): Values {
  const values = zeros('int64', [nodes * NEIGHBOURS.length]);
  for (let edge = 0; edge < values.data.length; edge++) {
    const step = name === 'senders' ? NEIGHBOURS[edge % NEIGHBOURS.length] : 0;
    values.data[edge] = BigInt((Math.floor(edge / NEIGHBOURS.length) + step + nodes) % nodes);
  }
  return values;
}

/** Mean 0 and variance 1, as normalised inputs have. Rows of one sign would agree on more zeros, which the engine skips. */
function normalisedInputs(specs: readonly TensorSpec[], batch: number): Values[] {
  return seededInputs(specs, 0, batch).map((values, i) => {
    if (values.dtype === 'int64') return edgeList(specs[i].name, batch);
    const { data } = values;
    for (let at = 0; at < data.length; at++) data[at] = ((Number(data[at]) - 0.55) / 0.9) * Math.sqrt(12);
    return values;
  });
}

function peerArguments(tensors: readonly TensorSpec[]): string[] {
  return tensors.map(
    ({ name, dtype, shape }) => `${name}:${PEER_TYPES.indexOf(dtype)}:${shape.map((extent) => extent ?? 0)}`,
  );
}

function inputsFor(specs: readonly TensorSpec[], batch: number, folder: string): Values[] {
  const files = specs.map(({ name }) => join(folder, `${name}.npy`));
  return files.every(existsSync) ? files.map((file) => dense(readNpy(file))) : normalisedInputs(specs, batch);
}

/** The same bytes as a real64 array with the batch first in Fortran. */
function asField(spec: TensorSpec, batch: number): TensorSpec {
  return { ...spec, dtype: 'float64', shape: spec.shape.map((extent) => extent ?? batch).reverse() };
}

/** Exports and builds whatever is not yet kept. */
export async function entrantOf(
  id: ContenderId,
  { net, sweptBytes }: Heat,
  { avx2, against }: Conditions,
): Promise<Omit<Entrant, 'network'> & Signature> {
  const { format = sourceFormat(net), peer, compiled, entry, threads, rowsFirst, earlier } = CONTENDERS[id];
  const [model, described] = [await modelPath(net, format), await describe(net)];
  const signature = { inputs: described.inputs, outputs: described.outputs };
  const procedure = entry && procedureOf(entry, signature);
  const { inputs, outputs } = procedure?.signature ?? signature;
  const peerEntry = described.gradients ? 'forces' : entry;
  const env = {
    ...(avx2 && (await heldToAvx2(peer !== undefined))),
    ...(peerEntry && { PEER_ENTRY: peerEntry }),
    ...(sweptBytes && { PEER_SWEPT_BYTES: `${sweptBytes}` }),
    ...(rowsFirst && { PEER_ROWS_FIRST: '1' }),
  };
  const common = { id, model, env, inputs, outputs };
  // A peer always has one output, which a training step leaves alone.
  if (peer)
    return { ...common, program: await peerProgram(peer), args: peerArguments([...inputs, outputs[0] ?? inputs[1]]) };
  const tree = earlier ? against : undefined;
  if (compiled) common.model = await planOf(model, format, compiled, tree);
  else prepareModel(model);
  return {
    ...common,
    program: await callerOf(signature, { threads, procedure, sweptBytes }, tree, compiled ? undefined : format),
  };
}

export async function measure(heat: Heat, ids: readonly ContenderId[], conditions: Conditions): Promise<Row[]> {
  const { net, batches, sweptBytes } = heat;
  const [entrants, unready]: [Entrant[], Row['failures']] = [[], {}];
  const [networks, files, { work }] = [new Map<string, Network>(), await folderOf(net), await describe(net)];
  for (const id of ids) {
    try {
      const { inputs, outputs, ...entrant } = await entrantOf(id, heat, conditions);
      const shaped = (specs: readonly TensorSpec[], batch: number) =>
        specs.map((spec) => (sweptBytes ? asField(spec, batch) : spec));
      // Only those who share a network must agree, which bfloat16 does not.
      const key = `${CONTENDERS[id].entry} ${CONTENDERS[id].compiled?.precision}`;
      const network = networks.get(key) ?? {
        inputs: new Map(batches.map((batch) => [batch, inputsFor(shaped(inputs, batch), batch, files)])),
        outputs: shaped(outputs, 1),
      };
      networks.set(key, network);
      entrants.push({ ...entrant, network });
    } catch (error) {
      unready[id] = messageOf(error);
    }
  }
  const cores = Math.max(...ids.map((id) => CONTENDERS[id].threads ?? 1));
  const { launches, rounds } = conditions;
  const { timings, failures } = await inTemporaryFolder('bench', (folder) =>
    runRace({ entrants, folder, cores, launches, rounds }),
  );
  const bandwidth = work && (await measureBandwidth(work.weightBytes, sweptBytes ?? 0));
  return batches.map((batch) => {
    const here = <T extends { batch: number }>(all: readonly T[]): T[] => all.filter((one) => one.batch === batch);
    return {
      net,
      batch,
      work,
      bandwidth,
      timings: Object.fromEntries(here(timings).map((timing) => [timing.id, timing])),
      failures: { ...unready, ...Object.fromEntries(here(failures).map(({ id, reason }) => [id, reason])) },
    };
  });
}
