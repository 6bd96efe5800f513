// Enters a user's models in a race: each on its own runtime, and on the native engine if it compiles.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { compileModel } from '../compiler/compile.js';
import { messageOf, TensorbridgeError, UsageError } from '../errors.js';
import { identifyModel, type ModelFile } from '../ffi/identify.js';
import { readSignature } from '../isolated/models.js';
import type { NamedFile } from '../signature/named-files.js';
import type { ModelSelection, Signature } from '../signature/types.js';
import type { Progress } from '../toolchain/parts.js';
import { type RuntimeName, runtimeFor } from '../toolchain/runtimes.js';
import { givenInputs, seededInputs, signatureFor } from '../verify/inputs.js';
import { buildCaller } from './caller.js';
import { type Entrant, type Network, runRace } from './race.js';

const LAUNCHES = 3;

export interface BenchOptions {
  readonly selection: ModelSelection;
  /** Inputs to use in place of made-up ones. */
  readonly files: readonly NamedFile[];
  readonly batches: readonly number[];
  readonly threads: number;
  readonly compiler: string;
  /** Everything is written under it. */
  readonly folder: string;
  readonly progress: Progress;
}

interface Place {
  /** The path as the user gave it. */
  readonly model: string;
  readonly backend: RuntimeName | 'native';
}

export interface Result extends Place {
  readonly batch: number;
  /** Each input's shape, in the model's axis order. */
  readonly shapes: Readonly<Record<string, readonly number[]>>;
  readonly microseconds: number;
  readonly loadMilliseconds: number;
  readonly residentBytes: number;
}

export interface Omission extends Place {
  /** Null if it holds for every batch. */
  readonly batch: number | null;
  readonly reason: string;
  /** It ran, but gave other outputs than the model's own runtime. */
  readonly wrong: boolean;
}

interface Candidate {
  readonly backend: Place['backend'];
  readonly open: () => Promise<{ path: string; signature: Signature }>;
}

type Entry = Entrant & { readonly place: Place; readonly names: readonly string[] };

function candidates({ format, path }: ModelFile, { selection, files }: BenchOptions, folder: string): Candidate[] {
  const backend = runtimeFor(format) ?? 'native';
  // --signature and --tags are meant for the SavedModels among the models.
  const own = format === 'saved-model' ? selection : { inputs: selection.inputs, outputs: selection.outputs };
  const asItIs = async () => ({ path: resolve(path), signature: await signatureFor(path, own, files) });
  const compiled = async () => {
    const plan = join(folder, 'model.tbm');
    writeFileSync(plan, compileModel(format, path, own));
    return { path: plan, signature: await readSignature(plan, {}) };
  };
  const native: Candidate[] = backend === 'native' ? [] : [{ backend: 'native', open: compiled }];
  return [{ backend, open: asItIs }, ...native];
}

function networkOf({ inputs, outputs }: Signature, { files, batches }: BenchOptions): Network {
  const isBatched = inputs.some(({ shape }) => shape.length && typeof shape[0] !== 'number');
  if (isBatched && !files.length) return { batches, inputsAt: (batch) => seededInputs(inputs, 0, batch), outputs };
  const fixed = files.length ? givenInputs(inputs, files) : seededInputs(inputs, 0, 1);
  return { batches: [fixed.find(({ shape }) => shape.length)?.shape[0] ?? 1], inputsAt: () => fixed, outputs };
}

/** One caller serves all of a model's back ends, as one simulation would. */
async function enter(model: string, index: number, options: BenchOptions, omissions: Omission[]): Promise<Entry[]> {
  const [file, folder] = [identifyModel(model), join(options.folder, `${index}`)];
  mkdirSync(folder);
  const opened: { place: Place; path: string; signature: Signature }[] = [];
  const refused: Omission[] = [];
  for (const { backend, open } of candidates(file, options, folder)) {
    try {
      opened.push({ place: { model, backend }, ...(await open()) });
    } catch (error) {
      if (error instanceof UsageError && !opened.length && !refused.length) throw error;
      refused.push({ model, backend, batch: null, reason: messageOf(error), wrong: false });
    }
  }
  if (opened.length === 0) throw new TensorbridgeError(refused[0].reason);
  omissions.push(...refused);
  const { signature } = opened[0];
  const { threads, compiler, progress, selection } = options;
  const selected = file.format === 'saved-model' ? { signature: selection.signature, tags: selection.tags } : {};
  const program = buildCaller(folder, signature, { threads, compiler, progress, ...selected });
  const shared = { program, network: networkOf(signature, options), names: signature.inputs.map(({ name }) => name) };
  return opened.map(({ place, path }) => ({ id: `${place.backend}-${index}`, model: path, place, ...shared }));
}

export async function benchModels(
  models: readonly string[],
  options: BenchOptions,
): Promise<{ results: Result[]; omitted: Omission[] }> {
  const [entrants, omitted]: [Entry[], Omission[]] = [[], []];
  for (const [index, model] of models.entries()) entrants.push(...(await enter(model, index, options, omitted)));
  const { folder, threads } = options;
  const { timings, failures } = await runRace({ entrants, folder, cores: threads, launches: LAUNCHES });
  const entry = (id: string): Entry => entrants.find((entrant) => entrant.id === id) as Entry;
  const results = timings.map(({ id, batch, microseconds, loadMilliseconds, residentBytes }): Result => {
    const { place, network, names } = entry(id);
    const shapes = Object.fromEntries(network.inputsAt(batch).map(({ shape }, i) => [names[i], shape]));
    return { ...place, batch, shapes, microseconds, loadMilliseconds, residentBytes };
  });
  return { results, omitted: [...omitted, ...failures.map(({ id, ...rest }) => ({ ...entry(id).place, ...rest }))] };
}
