// Enters a user's models in a race: each on its own runtime, and on the native engine if it compiles.
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, TensorbridgeError, UsageError } from '../errors.js';
import { identifyModel } from '../ffi/identify.js';
import type { LoadOptions } from '../ffi/model.js';
import { compilerSource, onItsRuntime, temporaryPlan } from '../isolated/loadable.js';
import { type KnownModel, readSignature } from '../isolated/models.js';
import type { NamedFile } from '../signature/named-files.js';
import type { ModelFormat } from '../signature/types.js';
import { type RuntimeName, runtimeFor } from '../toolchain/runtimes.js';
import { givenInputs, seededInputs, signatureFor } from '../verify/inputs.js';
import { settingsArguments } from '../verify/load-settings.js';
import type { Values } from '../verify/values.js';
import { buildCaller } from './caller.js';
import { type Entrant, type Network, runRace } from './race.js';

const LAUNCHES = 3;

export interface BenchOptions {
  readonly selection: LoadOptions;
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
  readonly model: KnownModel;
}

type Entry = Entrant & { readonly place: Place; readonly names: readonly string[] };

const TAKES: Partial<Record<ModelFormat, readonly (keyof LoadOptions)[]>> = {
  'saved-model': ['signature', 'tags'],
  torchscript: ['signature'],
};

/** --signature and --tags are meant for the models that have such. If none has, they are passed on, and refused. */
export function selectionFor(model: string, models: readonly string[], selection: LoadOptions): LoadOptions {
  const takes = (path: string, key: keyof LoadOptions) => TAKES[identifyModel(path).format]?.includes(key);
  const isMeant = (key: keyof LoadOptions) => takes(model, key) || !models.some((other) => takes(other, key));
  return {
    ...selection,
    ...(!isMeant('signature') && { signature: undefined }),
    ...(!isMeant('tags') && { tags: undefined }),
  };
}

/** The model on its own runtime, and as a plan. */
async function open(model: string, { selection, files }: BenchOptions, omissions: Omission[]): Promise<Opened[]> {
  const source = await compilerSource(model, selection);
  const runtime = runtimeFor(source.format);
  const opened: Opened[] = [];
  const refused: Omission[] = [];
  const attempt = async (backend: Place['backend'], describe: () => Promise<KnownModel>): Promise<void> => {
    try {
      const found = await describe();
      if (found.loaded.refusal) throw new TensorbridgeError(found.loaded.refusal);
      opened.push({ backend, model: found });
    } catch (error) {
      if (error instanceof UsageError && !opened.length && !refused.length) throw error;
      refused.push({ model, backend, batch: null, reason: messageOf(error), wrong: false });
    }
  };
  if (runtime) await attempt(runtime, () => signatureFor(onItsRuntime(source, selection).file.path, selection, files));
  await attempt('native', async () => {
    if (!runtime) return readSignature(model, selection);
    // TorchScript's inputs may have come from their files.
    const inputs = opened[0]?.model.loaded.options.inputs ?? selection.inputs;
    const { file, options } = await temporaryPlan(model, { ...selection, inputs });
    return readSignature(file.path, options);
  });
  if (opened.length === 0) throw new TensorbridgeError(refused[0].reason);
  omissions.push(...refused);
  return opened;
}

export function inputsByBatch(
  { inputs }: KnownModel,
  { files, batches }: Pick<BenchOptions, 'files' | 'batches'>,
): Map<number, Values[]> {
  const isBatched = inputs.some(({ shape }) => shape.length && typeof shape[0] !== 'number');
  if (isBatched && !files.length) return new Map(batches.map((batch) => [batch, seededInputs(inputs, 0, batch)]));
  const fixed = files.length ? givenInputs(inputs, files) : seededInputs(inputs, 0, 1);
  return new Map([[fixed.find(({ shape }) => shape.length)?.shape[0] ?? 1, fixed]]);
}

/** One caller serves all of a model's back ends, as one simulation would. */
async function enter(model: string, index: number, options: BenchOptions, omissions: Omission[]): Promise<Entry[]> {
  const opened = await open(model, options, omissions);
  const { inputs, outputs } = opened[0].model;
  const { threads, compiler, seed, device, selection } = options;
  const stochastic = opened.some(({ model: found }) => found.stochastic);
  const network: Network = { inputs: inputsByBatch(opened[0].model, options), outputs, stochastic };
  const folder = join(options.folder, `${index}`);
  mkdirSync(folder);
  const { signature, tags } = selection;
  const program = buildCaller(folder, { inputs, outputs }, { threads, compiler, signature, tags });
  return opened.map(({ backend, model: { loaded } }) => ({
    id: `${backend}-${index}`,
    place: { model, backend },
    names: inputs.map(({ name }) => name),
    program,
    model: resolve(loaded.file.path),
    args: settingsArguments({ seed, operators: loaded.options.operators, ...(backend === 'native' && { device }) }),
    network,
  }));
}

export async function benchModels(
  models: readonly string[],
  options: BenchOptions,
): Promise<{ results: Result[]; omitted: Omission[] }> {
  const [entrants, omitted]: [Entry[], Omission[]] = [[], []];
  for (const [index, model] of models.entries()) {
    const selection = selectionFor(model, models, options.selection);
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
