// The benchmark's C programs.
import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { TensorbridgeError } from '../../dist/errors.js';
import { cCompiler, cxxCompiler, runQuietly } from '../../dist/toolchain/programs.js';
import { findRuntime, howToGet, RUNTIMES } from '../../dist/toolchain/runtimes.js';
import { artefact, SOURCE } from './artefacts.js';
import type { Peer } from './nets.js';

const INCLUDES = ['', 'onnxruntime', 'onnxruntime/core/session', 'torch/csrc/api/include'];

export function peerProgram(name: Peer): string {
  const runtime = findRuntime(name);
  if (!runtime) throw new TensorbridgeError(`${RUNTIMES[name].title} was not found. ${howToGet(name)}`);
  const source = `peers/${name}.${name === 'torch' ? 'cpp' : 'c'}`;
  const folder = dirname(runtime.library);
  return artefact(`peer-${name}`, [source, 'peers/serve.c', 'peers/peer.h'], runtime.library, (path) =>
    runQuietly(`build the ${name} peer`, name === 'torch' ? cxxCompiler() : cCompiler(), [
      ...['-O2', '-o', path, join(SOURCE, source), '-x', 'c', join(SOURCE, 'peers/serve.c'), '-x', 'none'],
      ...INCLUDES.flatMap((include) => ['-isystem', join(runtime.root, 'include', include)]),
      ...[runtime.library, `-L${folder}`, `-Wl,-rpath,${folder}`, '-Wl,--allow-shlib-undefined'],
      ...(name === 'torch' ? ['-lc10'] : []),
      ...(name === 'tensorflow' ? ['-l:libtensorflow_framework.so.2'] : []),
    ]),
  );
}

/** GFLOP/s of one core, for each instruction set that it has, the best first. */
export type Peaks = Readonly<Record<string, { float32: number; float64: number }>>;

/** Keeps an earlier figure that is higher, as a busy neighbour can only lower one. */
export function measurePeaks(core: number, earlier: Peaks): Peaks {
  const program = artefact('fma-peak', ['fma_peak.c'], [], (path) =>
    runQuietly('build fma_peak.c', cCompiler(), ['-O2', join(SOURCE, 'fma_peak.c'), '-o', path]),
  );
  const peaks: Peaks = JSON.parse(execFileSync('taskset', ['-c', `${core}`, program], { encoding: 'utf8' }));
  const isHigher = (set: string): boolean => earlier[set]?.float32 > peaks[set].float32;
  return Object.fromEntries(Object.keys(peaks).map((set) => [set, isHigher(set) ? earlier[set] : peaks[set]]));
}
