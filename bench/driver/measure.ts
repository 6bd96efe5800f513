import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildCaller } from '../../dist/bench/caller.js';
import { type Entrant, type Network, runRace, type Timing } from '../../dist/bench/race.js';
import { messageOf } from '../../dist/errors.js';
import { inTemporaryFolder } from '../../dist/files.js';
import { prepareModel } from '../../dist/models/identify.js';
import { compileModel } from '../../dist/models/open.js';
import type { TensorSpec } from '../../dist/signature/types.js';
import { seededInputs } from '../../dist/verify/inputs.js';
import { type Values, zeros } from '../../dist/verify/values.js';
import { CONTENDERS, type ContenderId, procedureOf } from './contenders.js';
import { modelPath, signatureOf } from './nets.js';
import { heldToAvx2, peerProgram } from './programs.js';

/** One network at one batch size. */
export interface Row {
  readonly net: string;
  readonly batch: number;
  readonly timings: Partial<Record<ContenderId, Timing>>;
  /** Why a contender has no timing. */
  readonly failures: Partial<Record<ContenderId, string>>;
}

export interface Heat {
  readonly net: string;
  readonly batches: readonly number[];
}

export interface Conditions {
  readonly launches: number;
  readonly avx2?: boolean;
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

function once<T>(made: Map<string, T>, key: unknown, make: () => T): T {
  const text = JSON.stringify(key);
  if (!made.has(text)) made.set(text, make());
  return made.get(text) as T;
}

/** Gives a function that gets a contender ready. What contenders can share is made once. */
function entrantMaker(
  { net, batches }: Heat,
  { avx2 }: Conditions,
  folder: string,
): (id: ContenderId) => Promise<Entrant> {
  const [networks, callers] = [new Map<string, Network>(), new Map<string, string>()];
  return async (id) => {
    const { format, peer, compiled, entry, threads } = CONTENDERS[id];
    const procedure = entry && procedureOf(entry, signatureOf(net));
    const { inputs, outputs } = procedure?.signature ?? signatureOf(net);
    // Only those who share a network must agree, which bfloat16 does not.
    const network = once(networks, [entry, compiled?.precision], () => ({
      inputs: new Map(batches.map((batch) => [batch, normalisedInputs(inputs, batch)])),
      outputs,
    }));
    const env = { ...(avx2 && heldToAvx2(peer !== undefined)), ...(entry && { PEER_ENTRY: entry }) };
    const common = { id, network, model: modelPath(net, format), env };
    // A peer always has one output, which a training step leaves alone.
    if (peer)
      return { ...common, program: peerProgram(peer), args: peerArguments([...inputs, outputs[0] ?? inputs[1]]) };
    const own = join(folder, id);
    mkdirSync(own);
    if (!compiled) prepareModel(common.model);
    const program = once(callers, [threads, entry], () => buildCaller(own, signatureOf(net), { threads, procedure }));
    if (!compiled) return { ...common, program };
    const model = join(own, 'model.tbm');
    writeFileSync(model, await compileModel('onnx', common.model, {}, compiled));
    return { ...common, program, model };
  };
}

/** Exports and builds what the race needs and can keep. */
export function prepare({ net }: Heat, ids: readonly ContenderId[]): void {
  for (const { format, peer } of ids.map((id) => CONTENDERS[id])) {
    modelPath(net, format);
    if (peer) peerProgram(peer);
  }
}

export function measure(heat: Heat, ids: readonly ContenderId[], conditions: Conditions): Promise<Row[]> {
  return inTemporaryFolder('bench', async (folder) => {
    const entrantFor = entrantMaker(heat, conditions, folder);
    const [entrants, unready]: [Entrant[], Row['failures']] = [[], {}];
    for (const id of ids) {
      try {
        entrants.push(await entrantFor(id));
      } catch (error) {
        unready[id] = messageOf(error);
      }
    }
    const cores = Math.max(...ids.map((id) => CONTENDERS[id].threads ?? 1));
    const { timings, failures } = await runRace({ entrants, folder, cores, launches: conditions.launches });
    return heat.batches.map((batch) => {
      const here = <T extends { batch: number }>(all: readonly T[]): T[] => all.filter((one) => one.batch === batch);
      return {
        net: heat.net,
        batch,
        timings: Object.fromEntries(here(timings).map((timing) => [timing.id, timing])),
        failures: { ...unready, ...Object.fromEntries(here(failures).map(({ id, reason }) => [id, reason])) },
      };
    });
  });
}
