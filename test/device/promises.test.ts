import { execFile } from 'node:child_process';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { cCompiler } from '../../src/toolchain/programs.js';
import { data, port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { attempt, attemptCli, cli, QUIET_SUCCESS, ROOT, scratch, succeed } from '../support/commands.js';
import { buildC } from '../support/programs.js';
import { buildLibrary, cuda, DEVICE, DEVICE_ENV, HAS_GPU, HEADERS, LINK_OPENCL, mockCuda, traced } from './devices.js';

const here = (name) => join(import.meta.dirname, name);
const EVERYWHERE = ['counts', 'blocks', 'bad_index', 'threads', 'refused_loads', 'derives_but_does_not_train'];
const ON_CUDA = [
  'borrowing',
  'borrowed_adjoint',
  'borrowed_bad_index',
  'sure_lookup',
  'never_on_the_host',
  'legacy_stream',
  'own_context',
];
const folder = scratch();
const dense = join(folder, 'dense.tbm');

const rows = (name) => port(name, ['n', 4]);
const matrix = (name, height, entry) =>
  data(
    name,
    [height, 4],
    Array.from({ length: height * 4 }, (_, at) => entry(Math.floor(at / 4), at % 4)),
  );
const MODELS = {
  dense: {
    steps: [step('MatMul', ['x', 'w'], 'a'), step('Relu', ['a'], 'b'), step('MatMul', ['b', 'w'], 'y')],
    data: [matrix('w', 4, (i, j) => i - 2 * j)],
    input: [rows('x')],
  },
  linear: {
    steps: [step('MatMul', ['x', 'w'], 'y')],
    data: [matrix('w', 4, (i, j) => i - 2 * j)],
    input: [rows('x')],
    flags: ['--derivatives'],
  },
  lookup: {
    steps: [step('Gather', ['table', 'x'], 'y')],
    data: [matrix('table', 5, (i, j) => 4 * i + j)],
    input: [port('x', ['n'], 'int64')],
  },
  shuffled: {
    steps: [step('Gather', ['x', 'order'], 'y', { axis: 1 })],
    data: [data('order', [4], [2, 0, 3, 1], 'int64')],
    input: [rows('x')],
  },
  whole: {
    steps: [step('ReduceMax', ['x', 'axes'], 'most'), step('Sub', ['x', 'most'], 'y')],
    data: [data('axes', [1], [0], 'int64')],
    input: [rows('x')],
  },
};

let plain = '';
let withCuda = '';

beforeAll(() => {
  for (const [name, { flags = [], ...body }] of Object.entries(MODELS)) {
    cli(['compile', writeOnnx({ ...body, output: [rows('y')] }), '-o', join(folder, `${name}.tbm`), ...flags]);
  }
  plain = buildC({ sources: [here('promises.c')], options: ['-pthread'] });
  withCuda = buildC({ sources: [here('promises.c')], options: ['-pthread', ...cuda().options] });
});

/** The message of a load that fails, or '' for one that succeeds. */
const loading = (device, plan, env) => succeed(plain, [device, plan], { env }).stdout;

test("our declarations of the drivers agree with their makers' headers", () => {
  const program = join(scratch(), 'main');
  succeed(cCompiler(), ['-std=c11', '-Werror', ...HEADERS, here('declarations.c'), '-o', program]);
  expect(attempt(program)).toEqual(QUIET_SUCCESS);
});

test.each(EVERYWHERE)(`on ${DEVICE}: %s`, (name) => {
  expect(attempt(plain, [DEVICE, folder, name], { env: DEVICE_ENV })).toEqual(QUIET_SUCCESS);
});

test.each(HAS_GPU ? ON_CUDA : [...EVERYWHERE, ...ON_CUDA, 'other_gpu', 'no_memory'])(
  `with ${HAS_GPU ? 'arrays on the GPU' : 'the mock of CUDA'}: %s`,
  (name) => {
    expect(attempt(withCuda, ['cuda', folder, name], { env: cuda().env })).toEqual(QUIET_SUCCESS);
  },
);

describe.skipIf(HAS_GPU)('what a machine lacks', () => {
  test.each([
    ['a GPU', { MOCK_CUDA_INIT: '100' }, /CUDA finds no GPU.*CUDA_VISIBLE_DEVICES/],
    ['a working driver', { MOCK_CUDA_INIT: '803' }, /CUDA failed to start: a mock failure \(803\)/],
    ['an NVRTC that suits the driver', { MOCK_CUDA_VERSION: '10020' }, /NVRTC.*tensorbridge setup cuda/],
    ['an NVRTC that suits the GPU', { MOCK_CUDA_ARCHITECTURE: '35' }, /cannot compile for this GPU \(sm_35\)/],
    ['kernels that build', { MOCK_NVRTC_FAILS: '1' }, /kernels do not build.*\n.*a mock complaint/],
  ])('%s', (_, settings, message) => {
    expect(loading('cuda', dense, { ...mockCuda().running, ...settings })).toMatch(message);
  });

  test("NVIDIA's driver", () => {
    const notADriver = buildLibrary('without_float64.c', 'libcuda.so.1');
    expect(loading('cuda', dense, { LD_LIBRARY_PATH: join(notADriver, '..') })).toMatch(/driver does not load.*cuInit/);
  });

  test('an OpenCL device', () => {
    expect(loading('opencl', dense, { ...DEVICE_ENV, OCL_ICD_VENDORS: scratch() })).toMatch(/OpenCL finds no device/);
  });

  test('float64', () => {
    const env = { ...DEVICE_ENV, OPENCL_LAYERS: buildLibrary('without_float64.c', 'layer.so') };
    const doubles = join(ROOT, 'test/released/0.1/plans/keras3-mlp-float64.tbm');
    expect(loading('opencl', doubles, env)).toMatch(/computes in float64, which 'opencl' \(.*\) lacks/);
    expect(loading('opencl', dense, env)).toBe('');
  });

  test('an NVRTC as new as the GPU, which is no fault', () => {
    expect(loading('cuda', dense, { ...mockCuda().compiling, MOCK_CUDA_ARCHITECTURE: '99' })).toBe('');
  });

  test('a newest NVRTC that knows the GPU, which is no fault if an older one does', () => {
    const newest = buildLibrary('mock_cuda.c', 'libnvrtc.so.13', ['-DOLDEST_ARCHITECTURE=100', ...LINK_OPENCL]);
    const LD_LIBRARY_PATH = `${join(newest, '..')}:${mockCuda().running.LD_LIBRARY_PATH}`;
    expect(loading('cuda', dense, { ...DEVICE_ENV, LD_LIBRARY_PATH, MOCK_CUDA_VERSION: '13000' })).toBe('');
  });

  test('doctor lists each device', () => {
    const off = Object.fromEntries(['TENSORFLOW', 'TORCH', 'ARMNN'].map((name) => [`TENSORBRIDGE_${name}`, 'off']));
    const { stdout } = attemptCli(['doctor'], { env: { ...off, ...mockCuda().compiling } });
    expect(stdout).toMatch(/^ok +Device cuda:1 +Mock GPU 1, 4.0 GiB, with float64, NVRTC 12\.\d+$/m);
    expect(stdout).toMatch(/^ok +Device opencl:0 /m);
  });
});

describe('the cache of compiled kernels', () => {
  function cache() {
    const [place, { env: mock, counts }] = [join(scratch(), 'made', 'here'), traced()];
    const env = { ...mock, TENSORBRIDGE_KERNEL_CACHE: place };
    /** How many compilations one more load makes. */
    const load = (settings = {}, plan = dense) => {
      const before = counts('compile').length;
      expect(loading('cuda', plan, { ...env, ...settings })).toBe('');
      return counts('compile').length - before;
    };
    return { place, env, counts, load, files: () => readdirSync(place).map((name) => join(place, name)) };
  }

  test('lets one of several ranks compile for all', async () => {
    const { env, counts, files } = cache();
    const rank = () =>
      promisify(execFile)(plain, ['cuda', dense], { env: { ...process.env, ...env, MOCK_NVRTC_MILLISECONDS: '500' } });
    expect((await Promise.all([rank(), rank(), rank()])).map(({ stdout }) => stdout)).toEqual(['', '', '']);
    expect([counts('compile').length, files().length]).toEqual([1, 1]);
  });

  test('serves only the same source and compiler, and forgets what is old', () => {
    const { place, load, files } = cache();
    expect([load(), load(), load({}, join(folder, 'lookup.tbm'))]).toEqual([1, 0, 1]);
    writeFileSync(join(place, 'mine.kernels'), '');
    for (const file of files()) utimesSync(file, 0, 0);
    expect([load({ MOCK_NVRTC_MINOR: '1' }), files().length]).toEqual([1, 2]);
  });

  test('mends a file that is cut, changed or too long', () => {
    const { load, files } = cache();
    load();
    const whole = readFileSync(files()[0]);
    for (const damaged of [whole.subarray(0, 500), whole.with(900, 0), Buffer.concat([whole, whole])]) {
      writeFileSync(files()[0], damaged);
      expect([load(), readFileSync(files()[0]).equals(whole)]).toEqual([1, true]);
    }
  });

  test('is passed by where it cannot be written, and follows no link', () => {
    const { load, files } = cache();
    expect(load({ TENSORBRIDGE_KERNEL_CACHE: join(dense, 'under-a-file') })).toBe(1);
    load();
    const [[entry], other] = [files(), join(scratch(), 'other')];
    writeFileSync(other, 'kept');
    rmSync(entry);
    symlinkSync(other, entry);
    expect([load(), readFileSync(other, 'utf8')]).toEqual([1, 'kept']);
    rmSync(entry);
    mkdirSync(entry);
    expect(load()).toBe(1);
  });

  test("lies in the user's cache folder by default", () => {
    const XDG_CACHE_HOME = scratch();
    cache().load({ TENSORBRIDGE_KERNEL_CACHE: '', XDG_CACHE_HOME });
    expect(readdirSync(join(XDG_CACHE_HOME, 'tensorbridge/kernels')).length).toBe(1);
  });

  test(`gives ${DEVICE} an image that runs`, () => {
    const { place, files } = cache();
    const run = () =>
      attempt(plain, [DEVICE, folder, 'counts'], { env: { ...DEVICE_ENV, TENSORBRIDGE_KERNEL_CACHE: place } });
    expect(run()).toEqual(QUIET_SUCCESS);
    for (const file of files()) utimesSync(file, 0, 0);
    expect(run()).toEqual(QUIET_SUCCESS);
    expect(new Set(files().map((file) => statSync(file).mtimeMs))).toEqual(new Set([0]));
  });
});
