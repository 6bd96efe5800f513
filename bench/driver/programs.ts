// The benchmark's C programs.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname, join } from 'node:path';
import { coresFor } from '../../dist/bench/session.js';
import { TensorbridgeError } from '../../dist/errors.js';
import { cCompiler, cxxCompiler, outputOf, runQuietly } from '../../dist/toolchain/programs.js';
import { findRuntime, howToGet, RUNTIMES } from '../../dist/toolchain/runtimes.js';
import { artefact, INSTALLED, PYTHON, SOURCE } from './artefacts.js';

const PEERS = {
  tensorflow: { source: 'tensorflow.c', flags: ['-l:libtensorflow_framework.so.2'] },
  torch: { source: 'torch.cpp', flags: ['-lc10'] },
  onnxruntime: { source: 'onnxruntime.c', flags: [] },
  openvino: { source: 'openvino.cpp', flags: [] },
  openblas: { source: 'openblas.c', flags: ['-ffast-math', '-lm'] },
  libxsmm: { source: 'libxsmm.c', flags: ['-Wl,--no-as-needed', '-lopenblas', '-ffast-math', '-lm'] },
  xnnpack: { source: 'xnnpack.c', flags: ['-lm'] },
};
export type Peer = keyof typeof PEERS;

const INCLUDES = ['', 'onnxruntime', 'onnxruntime/core/session', 'torch/csrc/api/include'];
const SHARED_SOURCES = ['peers/serve.c', 'peers/peer.h', 'peers/layers.h'];

function wheelFolder(name: string): string {
  const script = `from importlib.util import find_spec; print(*find_spec("${name}").submodule_search_locations)`;
  const folder = outputOf(PYTHON, ['-c', script]);
  if (folder) return folder;
  throw new TensorbridgeError(`${name} was not found. 'make bench' installs it.`);
}

function findPeer(name: Peer): { root: string; library: string } {
  // conda-forge's LibTorch exports an XNNPACK that is years newer than Debian's.
  if (name === 'xnnpack') return { root: wheelFolder('torch'), library: findPeer('torch').library };
  if (name === 'openvino') {
    const root = wheelFolder(name);
    const file = readdirSync(join(root, 'libs')).find((entry) => entry.startsWith('libopenvino.so'));
    return { root, library: join(root, 'libs', `${file}`) };
  }
  if (name === 'openblas' || name === 'libxsmm') {
    const library = join(INSTALLED, 'lib', name === 'libxsmm' ? 'libxsmm.so' : 'libopenblas.so');
    if (existsSync(library)) return { root: INSTALLED, library };
    throw new TensorbridgeError(`${name} was not found. 'make bench' installs it, with micromamba, mamba or conda.`);
  }
  const runtime = findRuntime(name);
  if (runtime) return runtime;
  throw new TensorbridgeError(`${RUNTIMES[name].title} was not found. ${howToGet(name)}`);
}

const programs = new Map<Peer, string>();

export async function peerProgram(name: Peer): Promise<string> {
  if (programs.has(name)) return programs.get(name) as string;
  const source = `peers/${PEERS[name].source}`;
  const program = await artefact(
    `peer-${name}`,
    [source, ...SHARED_SOURCES],
    [PEERS[name], INSTALLED, cpus()[0]?.model],
    (path) => {
      const { root, library } = findPeer(name);
      const folder = realpathSync(dirname(library));
      runQuietly(`build the ${name} peer`, source.endsWith('.cpp') ? cxxCompiler() : cCompiler(), [
        ...[
          '-O3',
          '-march=native',
          '-o',
          path,
          join(SOURCE, source),
          '-x',
          'c',
          join(SOURCE, 'peers/serve.c'),
          '-x',
          'none',
        ],
        ...INCLUDES.flatMap((include) => ['-isystem', join(root, 'include', include)]),
        ...[library, `-L${folder}`, `-Wl,-rpath,${folder}`, '-Wl,--allow-shlib-undefined', ...PEERS[name].flags],
      ]);
    },
  );
  programs.set(name, program);
  return program;
}

/** What holds a contender to AVX2. */
export async function heldToAvx2(isPeer: boolean): Promise<Record<string, string>> {
  const features = readFileSync('/proc/cpuinfo', 'utf8');
  if (!isPeer || !features.includes('avx512f')) return { TENSORBRIDGE_ISA: 'avx2' };
  if (!features.includes('cpuid_fault'))
    throw new TensorbridgeError(
      'this system cannot hide AVX-512 from a peer. Leave out --avx2, or use one without it.',
    );
  const [source, flags] = ['peers/hide_avx512.c', ['-O2', '-shared', '-fPIC', '-Wl,-z,initfirst']];
  const library = await artefact('hide-avx512', [source], flags, (path) =>
    runQuietly(`build ${source}`, cCompiler(), [...flags, join(SOURCE, source), '-o', path]),
  );
  return { LD_PRELOAD: library };
}

/** GFLOP/s of one core, for each instruction set that it has, the best first. */
export type Peaks = Readonly<Record<string, { float32: number; float64: number }>>;

/** Runs one of the small programs that measure the machine, on the core that the contenders have. */
async function probe(name: string, ...args: readonly number[]): Promise<string> {
  const source = `${name}.c`;
  const program = await artefact(name, [source], [], (path) =>
    runQuietly(`build ${source}`, cCompiler(), ['-O2', join(SOURCE, source), '-o', path]),
  );
  return execFileSync('taskset', ['-c', `${coresFor(1)[0]}`, program, ...args.map(String)], { encoding: 'utf8' });
}

/** GB/s at which a core reads so many bytes, from wherever other work on `sweptBytes` leaves them. */
export async function measureBandwidth(bytes: number, sweptBytes: number): Promise<number> {
  // A shorter read would mostly time the clock.
  return Number(await probe('bandwidth', Math.max(bytes, 1 << 16), sweptBytes));
}

/** Keeps an earlier figure that is higher, as a busy neighbour can only lower one. */
export async function measurePeaks(earlier: Peaks): Promise<Peaks> {
  const peaks: Peaks = JSON.parse(await probe('fma_peak'));
  const isHigher = (set: string): boolean => earlier[set]?.float32 > peaks[set].float32;
  return Object.fromEntries(Object.keys(peaks).map((set) => [set, isHigher(set) ? earlier[set] : peaks[set]]));
}
