/** What the tests run on: PoCL and a mock of CUDA, or with DEVICE=cuda, which `make gpu-check` sets, a real GPU. */
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { cCompiler } from '../../src/toolchain/programs.js';
import { ROOT, scratch, succeed } from '../support/commands.js';

export const DEVICE = process.env.DEVICE ?? 'opencl';
export const HAS_GPU = DEVICE === 'cuda';

const WHEELS = join(ROOT, '.deps/cuda/nvidia');
const CONDA_OPENCL = join(ROOT, '.deps/opencl');
const VENDORS = '/etc/OpenCL/vendors';
const OPENCL_LIBRARIES = existsSync(VENDORS) && readdirSync(VENDORS).length ? [] : [join(CONDA_OPENCL, 'lib')];
const NVRTC_LIBRARIES = join(WHEELS, 'cuda_nvrtc/lib');

export const HEADERS = [
  ...['cuda_runtime', 'cuda_nvrtc'].flatMap((wheel) => ['-isystem', join(WHEELS, wheel, 'include')]),
  ...['-idirafter', join(CONDA_OPENCL, 'include')],
];

export const LINK_OPENCL = [...OPENCL_LIBRARIES.map((folder) => `-L${folder}`), '-l:libOpenCL.so.1'];

const searching = (...folders) => ({
  LD_LIBRARY_PATH: [...folders, ...OPENCL_LIBRARIES, process.env.LD_LIBRARY_PATH].filter(Boolean).join(':'),
  TENSORBRIDGE_KERNEL_CACHE: 'off',
});

/** For a program that runs on DEVICE. */
export const DEVICE_ENV = searching(NVRTC_LIBRARIES);

export function buildLibrary(source, name, options = []) {
  const path = join(scratch(), name);
  const strict = ['-std=c2x', '-O1', '-Wall', '-Wextra', '-Werror', '-shared', '-fPIC', `-Wl,-soname,${name}`];
  succeed(cCompiler(), [...strict, ...HEADERS, join(import.meta.dirname, source), '-o', path, ...options]);
  return path;
}

let mock = null;

/** `link` is for a program that calls CUDA itself. Under `running` kernels run, and under `compiling` NVRTC is real. */
export function mockCuda() {
  if (mock) return mock;
  const driver = buildLibrary('mock_cuda.c', 'libcuda.so.1', LINK_OPENCL);
  const [driverFolder, compilerFolder] = [join(driver, '..'), scratch()];
  symlinkSync(driver, join(compilerFolder, 'libnvrtc.so.12'));
  mock = {
    link: [driver, '-Wl,--allow-shlib-undefined'],
    running: searching(driverFolder, compilerFolder),
    compiling: searching(driverFolder, NVRTC_LIBRARIES),
  };
  return mock;
}

/** Settings under which the mock reports, and a function that gives the counts of an event so far. */
export function traced() {
  const file = join(scratch(), 'trace');
  const counts = (event) =>
    [...(existsSync(file) ? readFileSync(file, 'utf8') : '').matchAll(new RegExp(`${event} (\\d+)`, 'g'))].map(
      ([, count]) => +count,
    );
  return { env: { ...mockCuda().running, MOCK_CUDA_TRACE: file }, counts };
}

/** How to build and run a program on the GPU if there is one, and otherwise on the mock. */
export function cuda() {
  const { link, running } = HAS_GPU ? { link: ['-l:libcuda.so.1'], running: DEVICE_ENV } : mockCuda();
  return { options: ['-DWITH_CUDA', ...HEADERS, ...link], env: running };
}
