import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { SHIM_SOURCE } from './places.js';
import { cCompiler, cmakeProgram, cxxCompiler, runQuietly } from './programs.js';
import { RUNTIME_NAMES, RUNTIMES, type Runtime, settingFor } from './runtimes.js';

export interface ShimBuild {
  /** Completes "could not ...". */
  readonly purpose: string;
  readonly prefix: string;
  readonly runtimes?: readonly Runtime[];
  readonly fortranCompiler?: string;
  /** One install component and the targets that it needs; everything by default. */
  readonly only?: { readonly component: string; readonly targets: readonly string[] };
}

const MOST_JOBS = 8;

function definitions({ runtimes = [], fortranCompiler }: ShimBuild): string[] {
  const rootOf = (name: string): string => runtimes.find((runtime) => runtime.name === name)?.root ?? 'OFF';
  return [
    `-DCMAKE_C_COMPILER=${cCompiler()}`,
    ...(runtimes.some(({ name }) => RUNTIMES[name].needsCxx) ? [`-DCMAKE_CXX_COMPILER=${cxxCompiler()}`] : []),
    fortranCompiler ? `-DCMAKE_Fortran_COMPILER=${fortranCompiler}` : '-DTENSORBRIDGE_FORTRAN=OFF',
    ...RUNTIME_NAMES.map((name) => `-D${settingFor(name)}=${rootOf(name)}`),
  ];
}

/** Builds c-shim in a temporary folder, and installs it. */
export function buildShim(build: ShimBuild): void {
  const { purpose, prefix, only } = build;
  const cmake = cmakeProgram();
  const jobs = String(Math.min(availableParallelism(), MOST_JOBS));
  const folder = mkdtempSync(join(tmpdir(), 'tensorbridge-build-'));
  try {
    runQuietly(purpose, cmake, ['-S', SHIM_SOURCE, '-B', folder, ...definitions(build)]);
    runQuietly(purpose, cmake, ['--build', folder, '--parallel', jobs, ...(only ? ['--target', ...only.targets] : [])]);
    runQuietly(purpose, cmake, [
      '--install',
      folder,
      '--prefix',
      prefix,
      ...(only ? ['--component', only.component] : []),
    ]);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
