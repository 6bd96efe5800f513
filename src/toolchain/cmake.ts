import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { SHIM_SOURCE } from './places.js';
import { cCompiler, cmakeProgram, cxxCompiler, findProgram, runQuietly } from './programs.js';
import { RUNTIME_NAMES, RUNTIMES, type Runtime, settingFor } from './runtimes.js';
import { IS_WINDOWS, withSlashes } from './system.js';

/** One of c-shim's install components. It is built by the target tensorbridge_NAME, unless `targets` are given. */
export interface Component {
  readonly name: string;
  readonly title: string;
  readonly targets?: readonly string[];
  readonly runtime?: Runtime;
  readonly fortranCompiler?: string;
}

const MOST_JOBS = 8;

function definitions({ runtime, fortranCompiler }: Component): string[] {
  return [
    `-DCMAKE_C_COMPILER=${cCompiler()}`,
    ...(runtime && RUNTIMES[runtime.name].needsCxx ? [`-DCMAKE_CXX_COMPILER=${cxxCompiler()}`] : []),
    fortranCompiler ? `-DCMAKE_Fortran_COMPILER=${fortranCompiler}` : '-DTENSORBRIDGE_FORTRAN=OFF',
    ...RUNTIME_NAMES.map((name) => `-D${settingFor(name)}=${name === runtime?.name ? runtime.root : 'OFF'}`),
  ];
}

/** The usual one on Windows is Visual Studio, which cannot drive MinGW. */
function generator(): string[] {
  if (!IS_WINDOWS || process.env.CMAKE_GENERATOR) return [];
  return ['-G', findProgram('ninja') ? 'Ninja' : 'MinGW Makefiles'];
}

/** Builds in a temporary folder, and installs into `prefix`. */
export function buildComponent(component: Component, prefix: string): void {
  const { name, title, targets = [`tensorbridge_${name}`] } = component;
  const cmake = (...args: string[]): void => runQuietly(`build ${title}`, cmakeProgram(), args.map(withSlashes));
  const jobs = String(Math.min(availableParallelism(), MOST_JOBS));
  const folder = mkdtempSync(join(tmpdir(), 'tensorbridge-build-'));
  try {
    cmake('-S', SHIM_SOURCE, '-B', folder, ...generator(), ...definitions(component));
    cmake('--build', folder, '--parallel', jobs, '--target', ...targets);
    cmake('--install', folder, '--prefix', prefix, '--component', name);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
