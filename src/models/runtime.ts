// The command line uses runtimes in a child process: Node has loaded a libstdc++ that may be too old for them, and a
// damaged model can make one abort.
import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { library } from '../ffi/session.js';
import { type Supervision, supervise } from '../isolated/parent.js';
import { CXX_LIBRARY } from '../toolchain/cxx-library.js';
import { PACKAGE_ROOT } from '../toolchain/places.js';
import type { ModelFile } from './identify.js';
import type { TASKS } from './tasks.js';

type Task = keyof typeof TASKS;
type Input<Name extends Task> = Parameters<(typeof TASKS)[Name]>[0];
type Result<Name extends Task> = Promise<Awaited<ReturnType<(typeof TASKS)[Name]>>>;

export interface Order {
  readonly libraryFolder: string;
  readonly task: Task;
  readonly input: unknown;
}

function environmentForRuntimes(): NodeJS.ProcessEnv {
  const { folder, cxxLibrary } = library();
  if (!cxxLibrary) return process.env;
  // LD_PRELOAD cannot hold a path with a space. This folder holds no other library that Node needs.
  const searched = [join(folder, 'tensorbridge'), process.env.LD_LIBRARY_PATH].filter(Boolean).join(':');
  const preloaded = [process.env.LD_PRELOAD, CXX_LIBRARY].filter(Boolean).join(' ');
  return { ...process.env, LD_LIBRARY_PATH: searched, LD_PRELOAD: preloaded };
}

export function inChildProcess<Name extends Task>(task: Name, input: Input<Name>, limits: Supervision): Result<Name> {
  // Plans need no runtime, and looking for runtimes starts Python.
  const { hasPlugins, coreFolder } = library();
  const [libraryFolder, env] = hasPlugins ? [library().folder, environmentForRuntimes()] : [coreFolder, process.env];
  return supervise(join(PACKAGE_ROOT, 'dist', 'models', 'child.js'), env, { libraryFolder, task, input }, limits);
}

/** With its weights, where those are in other files. */
export function modelBytes(path: string): number {
  const within = (folder: string): string[] => readdirSync(folder).map((name) => join(folder, name));
  const bytesOf = (part: string, depth: number): number => {
    const found = statSync(part, { throwIfNoEntry: false });
    if (!found?.isDirectory()) return found?.size ?? 0;
    return depth ? within(part).reduce((total, own) => total + bytesOf(own, depth - 1), 0) : 0;
  };
  try {
    const weights = /\.onnx$/i.test(path) ? within(dirname(path)).filter((name) => /[._]data$/.test(name)) : [];
    return [path, ...weights].reduce((total, part) => total + bytesOf(part, 2), 0);
  } catch {
    return 0; // whoever reads the model will say what is wrong
  }
}

/** `more` is the bytes that it reads besides the model. */
export function onRuntime<Name extends Task>(task: Name, file: ModelFile, input: Input<Name>, more = 0): Result<Name> {
  const remedy = 'The model is probably damaged: copy or export it again.';
  return inChildProcess(task, input, { subject: `'${file.path}'`, remedy, fileBytes: modelBytes(file.path) + more });
}
