// Installs the programs and runtimes that are missing, without root.
import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { condaClient, condaInstall, pipInstall, pythonWithPip } from './installers.js';
import { link } from './library.js';
import { installedNvrtc, NVRTC } from './nvrtc.js';
import type { Progress } from './parts.js';
import { dataFolder, managedFolder } from './places.js';
import { cCompiler, cmakeProgram, cxxCompiler, findProgram, fortranCompiler, outputOf, versionOf } from './programs.js';
import { findRuntime, howToGet, RUNTIMES, type RuntimeName, settingFor } from './runtimes.js';

type Installable = Exclude<RuntimeName, 'armnn'>;

/** Versions that share one environment, and so one process. */
const CONDA_SPECS: Readonly<Record<Installable, string>> = {
  tensorflow: 'libtensorflow=2.19.*=cpu*',
  torch: 'libtorch=2.10.*=cpu*',
  onnxruntime: 'onnxruntime-cpp=1.24.*=*cpu',
};

const TENSORFLOW_WHEEL = process.arch === 'x64' ? 'tensorflow-cpu' : 'tensorflow';
const GET_CONDA = 'Install micromamba, mamba or conda, and run this again';

function isFound(find: () => unknown): boolean {
  try {
    return Boolean(find());
  } catch {
    return false;
  }
}

function hasRecentCmake(): boolean {
  const [major, minor] = (/(\d+)\.(\d+)/.exec(versionOf(cmakeProgram())) ?? []).slice(1).map(Number);
  return major > 3 || (major === 3 && minor >= 21);
}

/** conda-forge's names for the programs that are missing. */
function missingPrograms(runtimes: readonly RuntimeName[]): string[] {
  // A compiler that the user named is not replaced by another.
  if (process.env.FC) fortranCompiler();
  const needed: Record<string, () => unknown> = {
    cmake: hasRecentCmake,
    make: () => findProgram('make'),
    gcc: cCompiler,
    gfortran: fortranCompiler,
    ...(runtimes.some((name) => RUNTIMES[name].needsCxx) ? { gxx: cxxCompiler } : {}),
  };
  return Object.keys(needed).filter((name) => !isFound(needed[name]));
}

/** GCC does not run from a path with a space, so such a folder becomes a link to one without. */
function compilerEnvironment(): string {
  const tools = managedFolder('tools');
  if (existsSync(tools)) return realpathSync(tools);
  if (!/\s/.test(tools)) return tools;
  const elsewhere = join(dataFolder(), 'tools');
  if (/\s/.test(elsewhere)) {
    throw new TensorbridgeError(
      'GCC does not run from a path with a space. Set XDG_DATA_HOME to a folder without one.',
    );
  }
  link(elsewhere, tools);
  return elsewhere;
}

function requirePip(what: string): string {
  const python = pythonWithPip();
  if (python) return python;
  throw new TensorbridgeError(
    `${what} is missing, and there is no conda client and no pip to get it with. ${GET_CONDA}.`,
  );
}

function installProgramsWithPip(programs: readonly string[]): void {
  const others = programs.filter((name) => name !== 'cmake');
  if (others.length) {
    throw new TensorbridgeError(
      `${others.join(' and ')} not found. Install with the system's package manager. Or: ${GET_CONDA}.`,
    );
  }
  pipInstall(requirePip('CMake 3.21'), managedFolder('wheels'), ['cmake']);
  link(join(managedFolder('wheels'), 'cmake/data/bin/cmake'), join(managedFolder('tools'), 'bin', 'cmake'));
}

function installRuntimeWithPip(name: Installable): void {
  if (name === 'onnxruntime') {
    throw new TensorbridgeError(
      `ONNX Runtime's wheel has no C headers. ${GET_CONDA}; or set ${settingFor(name)} to one of its release folders.`,
    );
  }
  const python = requirePip(RUNTIMES[name].title);
  const has219 = outputOf(python, ['-c', 'import sys; print(sys.version_info < (3, 13))']) === 'True';
  // TensorFlow's C library needs none of its Python dependencies; PyTorch's needs the CUDA libraries among them.
  const args = name === 'torch' ? ['torch'] : ['--no-deps', has219 ? `${TENSORFLOW_WHEEL}==2.19.*` : TENSORFLOW_WHEEL];
  pipInstall(python, managedFolder('wheels'), args);
}

export function setUpCuda(progress: Progress): void {
  if (installedNvrtc()) return;
  const [client, folder] = [condaClient(), managedFolder('cuda')];
  progress(`installing NVRTC into ${folder}`);
  if (client) condaInstall(client, folder, [NVRTC.conda]);
  else pipInstall(requirePip('NVRTC'), folder, [NVRTC.wheel]);
}

/** The newest wheels are for recent Pythons alone, and some systems' Python has no pip. */
function pythonForNewest(): string {
  const [python, client] = [pythonWithPip(), condaClient()];
  const isOld = python && outputOf(python, ['-c', 'import sys; print(sys.version_info < (3, 11))']) === 'True';
  if (!client || (python && !isOld)) return requirePip('The newest TensorFlow');
  condaInstall(client, managedFolder('pip'), ['python=3.12', 'pip']);
  return join(managedFolder('pip'), 'bin', 'python');
}

/** conda-forge's C library lags behind what JAX and TensorFlow export. Returns the wheel's folder. */
export function installNewestTensorFlow(progress: Progress): string {
  progress(`installing the newest TensorFlow into ${managedFolder('wheels')}`);
  pipInstall(pythonForNewest(), managedFolder('wheels'), ['--upgrade', '--no-deps', TENSORFLOW_WHEEL]);
  return join(managedFolder('wheels'), 'tensorflow');
}

export function setUp(wanted: readonly RuntimeName[], progress: Progress): void {
  const client = condaClient();
  const programs = missingPrograms(wanted);
  if (programs.length) {
    progress(`installing ${programs.join(', ')} into ${managedFolder('tools')}`);
    if (client) condaInstall(client, compilerEnvironment(), programs);
    else installProgramsWithPip(programs);
  }
  const missing = wanted.filter((name) => !findRuntime(name));
  const hidden = missing.find((name) => process.env[settingFor(name)]);
  if (hidden) throw new TensorbridgeError(`${settingFor(hidden)} turns ${RUNTIMES[hidden].title} off. Unset it.`);
  const installable = missing.filter((name) => name !== 'armnn');
  if (installable.length) {
    const titles = installable.map((name) => RUNTIMES[name].title).join(', ');
    progress(`installing ${titles} into ${managedFolder(client ? 'runtimes' : 'wheels')}`);
    if (client)
      condaInstall(
        client,
        managedFolder('runtimes'),
        installable.map((name) => CONDA_SPECS[name]),
      );
    else installable.forEach(installRuntimeWithPip);
  }
  if (missing.includes('armnn'))
    throw new TensorbridgeError(`Arm NN cannot be installed without root. ${howToGet('armnn')}`);
}
