// The command line takes more files than `load` does. Keras converts its own, and the compiler stands in for a
// runtime that is missing or refuses the file. What they make lasts until the process ends.
import { writeFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import type { CompileOptions } from '../compiler/compile.js';
import type { Statements } from '../compiler/emit/tbm/about.js';
import type { OpenModel } from '../compiler/import/common/ports.js';
import type { Program } from '../compiler/plan/steps.js';
import { messageOf, RuntimeRefusal, TensorbridgeError, UsageError } from '../errors.js';
import type { LoadOptions } from '../ffi/model.js';
import { prepareDevice, report } from '../ffi/session.js';
import { folderUntilExit } from '../files.js';
import type { NamedPath } from '../npy/named-files.js';
import { shellWord } from '../signature/text.js';
import { identifyModel, isOnlyCompiled, type ModelFile, prepareModel } from './identify.js';
import { checkParts, NOT_COMPILED, openModel, PARTS } from './open.js';
import { modelBytes, onRuntime } from './runtime.js';
import type { RunResult } from './tasks.js';

/** What the command line says of a model. The last three are for the compiler, and undefined unless asked for. */
export interface ModelOptions extends LoadOptions {
  readonly keepDropout?: boolean;
  readonly asserts?: boolean;
  readonly loneInput?: string;
}

/** A file that `load` takes, and the options for it. */
export interface Loadable {
  readonly file: ModelFile;
  readonly options: LoadOptions;
  /** Why a plan stands in for the model's own runtime. */
  readonly refusal?: string;
}

const converted = new Map<string, ModelFile>();

const isCompiled = ({ format }: ModelFile): boolean => format === 'keras' || !NOT_COMPILED[format];

/** Of several models, a flag is meant for those that can obey it. If none can, it is passed on, and refused. */
export function optionsFor(model: string, models: readonly string[], options: ModelOptions): ModelOptions {
  const obeys = (path: string, key: string): boolean => {
    const file = identifyModel(path);
    return key === 'signature' || key === 'tags' ? Boolean(PARTS[file.format]?.includes(key)) : isCompiled(file);
  };
  const unmeant = ['signature', 'tags', 'keepDropout', 'asserts'].filter(
    (key) => !obeys(model, key) && models.some((other) => obeys(other, key)),
  );
  return { ...options, ...Object.fromEntries(unmeant.map((key) => [key, undefined])) };
}

/** The file as a runtime or the compiler reads it: itself, or the SavedModel that Keras makes of it. */
export async function sourceOf(path: string, options: ModelOptions = {}): Promise<ModelFile> {
  const file = identifyModel(path);
  checkParts(file, options);
  if (!isCompiled(file) && (options.keepDropout ?? options.asserts) !== undefined)
    throw new UsageError(`'${path}' is not compiled here, so --keep-dropout and --no-asserts cannot change it.`);
  if (file.format !== 'keras') return file;
  if (!converted.has(file.path)) {
    const { convertKeras } = await import('../convert/convert.js');
    const { savedModel } = await convertKeras(file.path, folderUntilExit('keras'), runModel);
    converted.set(file.path, { format: 'saved-model', path: savedModel });
  }
  return converted.get(file.path) as ModelFile;
}

/** A lone input matches whatever it is called, so it may take the caller's name for it. */
function withLoneInput(model: OpenModel, name: string): OpenModel {
  return {
    ...model,
    toGraph(aliases) {
      const graph = model.toGraph(aliases);
      // The node is new, and nothing has read its name yet.
      if (graph.inputs.length === 1) Object.assign(graph.inputs[0], { name });
      return graph;
    },
  };
}

/** Compiles any model that the compiler takes. The other commands start faster without what this imports. */
export async function compileSource(
  path: string,
  options: ModelOptions,
  features?: CompileOptions,
): Promise<{ programs: Program[]; statements: Statements }> {
  const { signature, tags, inputs, outputs, keepDropout, asserts } = options;
  const source = await sourceOf(path, options);
  const model = await openModel(source.format, source.path, { signature, tags, inputs, outputs });
  const named = options.loneInput === undefined ? model : withLoneInput(model, options.loneInput);
  const effects = { keepDropout, asserts, isSetToEval: source.format === 'torchscript' };
  const programs = (await import('../compiler/compile.js')).programsOf(named, { ...features, ...effects });
  return { programs, statements: await (await import('./provenance.js')).provenanceOf(identifyModel(path), model) };
}

export async function planBytes(path: string, options: ModelOptions, features?: CompileOptions): Promise<Uint8Array> {
  const { programs, statements } = await compileSource(path, options, features);
  const { sectionsOf } = await import('../compiler/emit/tbm/about.js');
  return (await import('../compiler/emit/tbm/encode.js')).encodeWithSections(programs, sectionsOf(statements));
}

export async function temporaryPlan(path: string, options: ModelOptions, features?: CompileOptions): Promise<Loadable> {
  const { signature, tags, keepDropout, asserts, ...rest } = options;
  const plan = join(folderUntilExit('plan'), planName(path));
  writeFileSync(plan, await planBytes(path, options, features));
  return { file: { format: 'plan', path: plan }, options: rest };
}

function planName(path: string): string {
  return `${parse(path).name.slice(0, 60)}.tbm`;
}

export function onItsRuntime(source: ModelFile, options: LoadOptions): Loadable {
  try {
    return { file: prepareModel(source.path), options };
  } catch (error) {
    throw error instanceof TensorbridgeError ? new RuntimeRefusal(error.message) : error;
  }
}

/** Gives `use` the model on its own runtime or, failing that, as a plan. */
export async function withLoadable<T>(
  path: string,
  options: ModelOptions,
  use: (model: Loadable) => Promise<T>,
): Promise<T> {
  const source = await sourceOf(path, options);
  prepareDevice(options.device);
  if (isOnlyCompiled(source) || options.asserts === false) return use(await temporaryPlan(path, options));
  try {
    return await use(onItsRuntime(source, options));
  } catch (refusal) {
    if (!(refusal instanceof RuntimeRefusal) || options.operators?.length) throw refusal;
    const plan = await temporaryPlan(path, options).catch((error) => {
      throw error instanceof TensorbridgeError ? refusal : error;
    });
    // The user never sees the SavedModel that stands for a Keras file.
    if (![...converted.values()].some((file) => file.path === source.path)) {
      const command = `tensorbridge compile ${shellWord(path)} -o ${shellWord(planName(path))}`;
      report(
        `${messageOf(refusal)}\nGoing on with a plan, which needs no runtime. For a simulation, make it with\n  ${command}`,
      );
    }
    return use({ ...plan, refusal: messageOf(refusal) });
  }
}

export function runModel(path: string, options: ModelOptions, paths: readonly NamedPath[]): Promise<RunResult> {
  const bytes = paths.reduce((total, own) => total + (own.values?.data.byteLength ?? modelBytes(own.path)), 0);
  return withLoadable(path, options, (loaded) => onRuntime('run', loaded.file, { ...loaded, paths }, bytes));
}
