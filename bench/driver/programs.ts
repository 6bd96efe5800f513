// The benchmark's C programs.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { TensorbridgeError } from '../../dist/errors.js';
import { cCompiler, cxxCompiler, outputOf, runQuietly } from '../../dist/toolchain/programs.js';
import { findRuntime, howToGet, RUNTIMES } from '../../dist/toolchain/runtimes.js';
import { artefact, PYTHON, SOURCE } from './artefacts.js';

const PEERS = {
  tensorflow: { source: 'tensorflow.c', flags: ['-l:libtensorflow_framework.so.2'] },
  torch: { source: 'torch.cpp', flags: ['-lc10'] },
  onnxruntime: { source: 'onnxruntime.c', flags: [] },
  openvino: { source: 'openvino.cpp', flags: [] },
};
export type Peer = keyof typeof PEERS;

const INCLUDES = ['', 'onnxruntime', 'onnxruntime/core/session', 'torch/csrc/api/include'];
const WHERE_IS_OPENVINO =
  'from importlib.util import find_spec; print(*find_spec("openvino").submodule_search_locations)';

function findPeer(name: Peer): { root: string; library: string } {
  if (name !== 'openvino') {
    const runtime = findRuntime(name);
    if (runtime) return runtime;
    throw new TensorbridgeError(`${RUNTIMES[name].title} was not found. ${howToGet(name)}`);
  }
  const root = outputOf(PYTHON, ['-c', WHERE_IS_OPENVINO]);
  const file = root && readdirSync(join(root, 'libs')).find((entry) => entry.startsWith('libopenvino.so'));
  if (file) return { root, library: join(root, 'libs', file) };
  throw new TensorbridgeError("OpenVINO was not found. 'make bench' installs it.");
}

const programs = new Map<Peer, string>();

export function peerProgram(name: Peer): string {
  if (programs.has(name)) return programs.get(name) as string;
  const { root, library } = findPeer(name);
  const [source, folder] = [`peers/${PEERS[name].source}`, realpathSync(dirname(library))];
  const program = artefact(`peer-${name}`, [source, 'peers/serve.c', 'peers/peer.h'], realpathSync(library), (path) =>
    runQuietly(`build the ${name} peer`, source.endsWith('.cpp') ? cxxCompiler() : cCompiler(), [
      ...['-O2', '-o', path, join(SOURCE, source), '-x', 'c', join(SOURCE, 'peers/serve.c'), '-x', 'none'],
      ...INCLUDES.flatMap((include) => ['-isystem', join(root, 'include', include)]),
      ...[library, `-L${folder}`, `-Wl,-rpath,${folder}`, '-Wl,--allow-shlib-undefined', ...PEERS[name].flags],
    ]),
  );
  programs.set(name, program);
  return program;
}

/** What holds a contender to AVX2. */
export function heldToAvx2(isPeer: boolean): Record<string, string> {
  const features = readFileSync('/proc/cpuinfo', 'utf8');
  if (!isPeer || !features.includes('avx512f')) return { TENSORBRIDGE_ISA: 'avx2' };
  if (!features.includes('cpuid_fault'))
    throw new TensorbridgeError(
      'this system cannot hide AVX-512 from a peer. Leave out --avx2, or use one without it.',
    );
  const [source, flags] = ['peers/hide_avx512.c', ['-O2', '-shared', '-fPIC', '-Wl,-z,initfirst']];
  const library = artefact('hide-avx512', [source], flags, (path) =>
    runQuietly(`build ${source}`, cCompiler(), [...flags, join(SOURCE, source), '-o', path]),
  );
  return { LD_PRELOAD: library };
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
