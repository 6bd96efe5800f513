// The command line takes more files than `load` does. Keras converts its own, and the compiler stands in for a
// runtime that is missing or refuses the file. What they make lasts until the process ends.
import { writeFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import type { CompileOptions } from '../compiler/compile.js';
import { messageOf, RuntimeRefusal, TensorbridgeError, UsageError } from '../errors.js';
import { identifyModel, type ModelFile, prepareModel } from '../ffi/identify.js';
import type { LoadOptions } from '../ffi/model.js';
import { prepareDevice, report } from '../ffi/session.js';
import { folderUntilExit } from '../files.js';
import { shellWord } from '../signature/text.js';
import type { ModelSelection } from '../signature/types.js';

/** What the command line says of a model. The last two are for the compiler, and undefined unless asked for. */
export interface ModelOptions extends LoadOptions {
  readonly keepDropout?: boolean;
  readonly asserts?: boolean;
}

/** A file that `load` takes, and the options for it. */
export interface Loadable {
  readonly file: ModelFile;
  readonly options: LoadOptions;
  /** Why a plan stands in for the model's own runtime. */
  readonly refusal?: string;
}

const converted = new Map<string, ModelFile>();
const plans = new Map<string, ModelFile>();

/** The file as a runtime or the compiler reads it: itself, or the SavedModel that Keras makes of it. */
export async function compilerSource(path: string, { signature, tags }: ModelSelection = {}): Promise<ModelFile> {
  const file = identifyModel(path);
  if (file.format !== 'keras') return file;
  if (signature !== undefined || tags !== undefined) {
    throw new UsageError(
      `'${path}' is a Keras file, which has no signatures or tags. Leave out --signature and --tags.`,
    );
  }
  if (!converted.has(file.path)) {
    const { convertKeras } = await import('../convert/convert.js');
    const { savedModel } = await convertKeras(file.path, folderUntilExit('keras'));
    converted.set(file.path, { format: 'saved-model', path: savedModel });
  }
  return converted.get(file.path) as ModelFile;
}

export async function temporaryPlan(
  path: string,
  { signature, tags, keepDropout, asserts, ...options }: ModelOptions,
  more: CompileOptions = {},
): Promise<Loadable> {
  const features = { ...more, keepDropout, asserts };
  const selection = { signature, tags, inputs: options.inputs, outputs: options.outputs };
  const key = JSON.stringify([path, selection, features]);
  if (!plans.has(key)) {
    const source = await compilerSource(path, selection);
    // The other commands start faster without the compiler.
    const { compileModel } = await import('../compiler/compile.js');
    const plan = join(folderUntilExit('plan'), planName(path));
    writeFileSync(plan, await compileModel(source.format, source.path, selection, features));
    plans.set(key, { format: 'plan', path: plan });
  }
  return { file: plans.get(key) as ModelFile, options };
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
  const source = await compilerSource(path, options);
  prepareDevice(options.device);
  if (source.format === 'exported-program' || options.asserts === false) return use(await temporaryPlan(path, options));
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
