// Enters a user's models in a race: each on its own runtime, and on the native engine if it compiles.
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, TensorbridgeError, UsageError } from '../errors.js';
import { type ModelOptions, onItsRuntime, optionsFor, sourceOf, temporaryPlan } from '../models/loadable.js';
import { type KnownModel, type LoadedModel, loadSignature } from '../models/signature.js';
import type { NamedFile } from '../npy/named-files.js';
import type { Values } from '../npy/values.js';
import { batchAxisOf } from '../signature/batch.js';
import { type RuntimeName, runtimeFor } from '../toolchain/runtimes.js';
import { givenInputs, seededFor, withFiles } from '../verify/inputs.js';
import { unbounded } from '../verify/unbounded.js';
import { buildCaller } from './caller.js';
import { type Entrant, type Network, runRace } from './race.js';
import { settingsArguments } from './session.js';

const LAUNCHES = 3;

export interface BenchOptions {
  readonly selection: ModelOptions;
  readonly seed?: number;
  /** For the native engine. */
  readonly device?: string;
  /** Inputs to use in place of made-up ones. */
  readonly files: readonly NamedFile[];
  readonly batches: readonly number[];
  readonly threads: number;
  readonly compiler: string;
  /** Everything is written under it. */
  readonly folder: string;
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

interface Opened {
  readonly backend: Place['backend'];
  readonly model: LoadedModel;
}

type Entry = Entrant & { readonly place: Place; readonly names: readonly string[] };

/** The model on its own runtime, and as a plan. */
async function open(model: string, { selection, files }: BenchOptions, omissions: Omission[]): Promise<Opened[]> {
  const source = await sourceOf(model, selection);
  const runtime = runtimeFor(source.format);
  const opened: Opened[] = [];
  const refused: Omission[] = [];
  const attempt = async (backend: Place['backend'], describe: () => Promise<LoadedModel>): Promise<void> => {
    try {
      const found = await describe();
      if (found.loaded.refusal) throw new TensorbridgeError(found.loaded.refusal);
      opened.push({ backend, model: found });
    } catch (error) {
      if (error instanceof UsageError && !opened.length && !refused.length) throw error;
      refused.push({ model, backend, batch: null, reason: messageOf(error), wrong: false });
    }
  };
  const asItIs = { ...selection, asserts: undefined };
  if (runtime)
    await attempt(runtime, () => withFiles(onItsRuntime(source, asItIs).file.path, asItIs, files, loadSignature));
  await attempt('native', async () => {
    if (!runtime) return loadSignature(model, selection);
    // TorchScript's inputs may have come from their files.
    const inputs = opened[0]?.model.loaded.options.inputs ?? selection.inputs;
    const { file, options } = await temporaryPlan(model, { ...selection, inputs });
    return loadSignature(file.path, options);
  });
  if (opened.length === 0) throw new TensorbridgeError(refused[0].reason);
  omissions.push(...refused);
  return opened;
}

export function inputsByBatch(
  model: KnownModel,
  { files, batches }: Pick<BenchOptions, 'files' | 'batches'>,
): Map<number, Values[]> {
  const { inputs } = model;
  const axes = inputs.map((spec) => batchAxisOf(model, spec) ?? 0);
  const isBatched = inputs.some(({ shape }, i) => shape.length && typeof shape[axes[i]] !== 'number');
  if (isBatched && !files.length) return new Map(batches.map((batch) => [batch, seededFor(model, 0, batch)]));
  const fixed = files.length ? givenInputs(inputs, files) : seededFor(model, 0, 1);
  const counts = fixed.flatMap(({ shape }, i) => (inputs[i].batchAxis === null ? [] : (shape[axes[i]] ?? [])));
  return new Map([[counts[0] ?? 1, fixed]]);
}

/** One caller serves all of a model's back ends, as one simulation would. */
async function enter(model: string, index: number, options: BenchOptions, omissions: Omission[]): Promise<Entry[]> {
  const opened = await open(model, options, omissions);
  const { inputs, outputs } = opened[0].model;
  const { threads, compiler, seed, device, selection } = options;
  const stochastic = opened.some(({ model: found }) => found.stochastic);
  const stateful = opened.some(({ model: found }) => found.stateful);
  const network: Network = { inputs: inputsByBatch(opened[0].model, options), outputs, stochastic, stateful };
  const folder = join(options.folder, `${index}`);
  mkdirSync(folder);
  const { signature, tags } = selection;
  const program = buildCaller(folder, { inputs, outputs }, { threads, compiler, signature, tags });
  return opened.map(({ backend, model: found }) => ({
    id: `${backend}-${index}`,
    place: { model, backend },
    names: inputs.map(({ name }) => name),
    program,
    model: resolve(unbounded(found.loaded.file.path, options.files.length ? {} : found)),
    args: settingsArguments({
      seed,
      operators: found.loaded.options.operators,
      ...(backend === 'native' && { device }),
    }),
    network,
  }));
}

export async function benchModels(
  models: readonly string[],
  options: BenchOptions,
): Promise<{ results: Result[]; omitted: Omission[] }> {
  const [entrants, omitted]: [Entry[], Omission[]] = [[], []];
  for (const [index, model] of models.entries()) {
    const selection = optionsFor(model, models, options.selection);
    entrants.push(...(await enter(model, index, { ...options, selection }, omitted)));
  }
  const { folder, threads } = options;
  const { timings, failures } = await runRace({ entrants, folder, cores: threads, launches: LAUNCHES });
  const entry = (id: string): Entry => entrants.find((entrant) => entrant.id === id) as Entry;
  const results = timings.map(({ id, batch, microseconds, loadMilliseconds, residentBytes }): Result => {
    const { place, network, names } = entry(id);
    const shapes = Object.fromEntries((network.inputs.get(batch) as Values[]).map(({ shape }, i) => [names[i], shape]));
    return { ...place, batch, shapes, microseconds, loadMilliseconds, residentBytes };
  });
  return { results, omitted: [...omitted, ...failures.map(({ id, ...rest }) => ({ ...entry(id).place, ...rest }))] };
}
