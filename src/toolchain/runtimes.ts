import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import type { ModelFormat } from '../signature/types.js';
import { managedFolder } from './places.js';
import { findProgram, outputOf } from './programs.js';
import { IS_LINUX, PLANS_INSTEAD } from './system.js';

export const RUNTIME_NAMES = ['tensorflow', 'torch', 'onnxruntime', 'armnn'] as const;
export type RuntimeName = (typeof RUNTIME_NAMES)[number];

interface RuntimeKind {
  readonly title: string;
  readonly formats: readonly ModelFormat[];
  readonly libraries: readonly string[];
  readonly headers: readonly string[];
  readonly needsCxx: boolean;
}

export const RUNTIMES: Readonly<Record<RuntimeName, RuntimeKind>> = {
  tensorflow: {
    title: 'TensorFlow',
    formats: ['saved-model', 'frozen-graph'],
    libraries: ['libtensorflow.so.2', 'libtensorflow.so', 'libtensorflow_cc.so.2'],
    headers: ['tensorflow/c/c_api.h'],
    needsCxx: false,
  },
  torch: {
    title: 'LibTorch',
    formats: ['torchscript', 'aot-inductor'],
    libraries: ['libtorch_cpu.so'],
    headers: ['torch/script.h'],
    needsCxx: true,
  },
  onnxruntime: {
    title: 'ONNX Runtime',
    formats: ['onnx'],
    libraries: ['libonnxruntime.so'],
    headers: ['onnxruntime/core/session/onnxruntime_c_api.h', 'onnxruntime/onnxruntime_c_api.h', 'onnxruntime_c_api.h'],
    needsCxx: false,
  },
  armnn: {
    title: 'Arm NN',
    formats: ['tflite'],
    libraries: ['libarmnnTfLiteParser.so'],
    headers: ['armnnTfLiteParser/ITfLiteParser.hpp'],
    needsCxx: true,
  },
};

type RuntimeOrigin = 'setting' | 'CONDA_PREFIX' | 'Python' | 'system' | 'setup';

export interface Runtime {
  readonly name: RuntimeName;
  /** A prefix with include/ and lib/, or a wheel's folder. */
  readonly root: string;
  readonly library: string;
  readonly origin: RuntimeOrigin;
}

export function settingFor(name: RuntimeName): string {
  return `TENSORBRIDGE_${name.toUpperCase()}`;
}

export function runtimeFor(format: ModelFormat): RuntimeName | undefined {
  return RUNTIME_NAMES.find((name) => RUNTIMES[name].formats.includes(format));
}

export function howToGet(name: RuntimeName): string {
  if (!IS_LINUX) return `tensorbridge uses it only on Linux. ${PLANS_INSTEAD}`;
  const install =
    name === 'armnn'
      ? "On Debian, run 'apt-get install libarmnn-dev libarmnntfliteparser-dev libarmnn-cpuref-backend22' as root"
      : `Run 'tensorbridge setup ${name}'`;
  return `${install}, or set ${settingFor(name)} to the folder of one that you have.`;
}

const MULTIARCH = `lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;

function runtimeAt(name: RuntimeName, root: string, origin: RuntimeOrigin): Runtime | undefined {
  const { libraries, headers } = RUNTIMES[name];
  if (!headers.some((header) => existsSync(join(root, 'include', header)))) return undefined;
  const library = libraries
    .flatMap((file) => ['lib', 'lib64', MULTIARCH, '.'].map((folder) => join(root, folder, file)))
    .find((path) => existsSync(path));
  return library ? { name, root, library, origin } : undefined;
}

let pythonFolders: readonly string[] | undefined;

/** The active Python's import path. Importing a runtime to ask it would take seconds. */
function activePythonFolders(): readonly string[] {
  if (!pythonFolders) {
    const python = findProgram('python3', 'python');
    const listed = python && outputOf(python, ['-c', 'import sys; print("\\n".join(p for p in sys.path if p))']);
    pythonFolders = listed ? listed.split('\n') : [];
  }
  return pythonFolders;
}

function* candidates(name: RuntimeName): Generator<[string, RuntimeOrigin]> {
  if (process.env.CONDA_PREFIX) yield [process.env.CONDA_PREFIX, 'CONDA_PREFIX'];
  for (const folder of activePythonFolders()) yield [join(folder, name), 'Python'];
  for (const prefix of ['/usr/local', '/usr']) yield [prefix, 'system'];
  // Where there are both, the wheel is the newest one, which was asked for.
  yield [join(managedFolder('wheels'), name), 'setup'];
  yield [managedFolder('runtimes'), 'setup'];
}

/** The user's own copy comes before one from `setup`. A setting of `off` hides the runtime. */
export function findRuntime(name: RuntimeName): Runtime | undefined {
  const setting = process.env[settingFor(name)];
  if (!IS_LINUX || setting?.toLowerCase() === 'off') return undefined;
  if (setting) {
    const { title, libraries, headers } = RUNTIMES[name];
    const chosen = runtimeAt(name, resolve(setting), 'setting');
    if (chosen) return chosen;
    throw new TensorbridgeError(
      `${settingFor(name)} is '${setting}', which does not hold ${title} (${libraries[0]} and include/${headers[0]}). ` +
        `Correct it, or unset it and run 'tensorbridge doctor'.`,
    );
  }
  for (const [root, origin] of candidates(name)) {
    const found = runtimeAt(name, root, origin);
    if (found) return found;
  }
  return undefined;
}

export function findRuntimes(): Runtime[] {
  return RUNTIME_NAMES.flatMap((name) => findRuntime(name) ?? []);
}

export function requireRuntime(name: RuntimeName): Runtime {
  const runtime = findRuntime(name);
  if (runtime) return runtime;
  throw new TensorbridgeError(`it needs ${RUNTIMES[name].title}, which was not found. ${howToGet(name)}`);
}
