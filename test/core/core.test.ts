// Runs the C tests of this folder on the real back ends, with the core built under each sanitizer.
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Library } from '../../src/toolchain/library.js';
import { corePart } from '../../src/toolchain/parts.js';
import { SHIM_SOURCE } from '../../src/toolchain/places.js';
import { cCompiler } from '../../src/toolchain/programs.js';
import { attempt, fixture, ROOT, scratch, succeed } from '../support/commands.js';
import { writeModels } from './models.js';

const THREADED = ['shared_model', 'close_while_running', 'change_while_running'];
const WITH_MODELS = [
  ...['random_calls', 'steady_state', 'bad_arguments', 'overlaps', 'repeated_calls', 'empty_batch', 'blocks'],
  ...['fixed_batch', 'swaps', 'owned_outputs', 'dlpack_export', 'dlpack_import', 'floating_point_state', ...THREADED],
  ...['refused_values', 'grids_in_place', 'fork_while_running', 'lasting_bounds', 'bounds_run_once'],
];
const ON_ONNX = ['random_fields', 'lookup_table', 'sum_of_no_rows', 'any_byte_is_true', 'indices'];
const ON_WRITTEN = ['too_large', 'trouble_in_repeats', 'long_rows', 'draws_in_sequence', 'draws_by_id', 'batch_second'];
const ON_PLANS = ['refused_options', 'random_derivatives', 'late_refusal', 'plan_bounds', 'state', 'loss_weights'];
const COUNTED = '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign';
const TENSORFLOW = join(SHIM_SOURCE, 'backends/tensorflow');

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.c'))
    .map((name) => join(folder, name));

function build(sanitizers) {
  const folder = scratch();
  const library = new Library();
  const tensorflow = library.runtimes.find(({ name }) => name === 'tensorflow');
  const flags = [
    ...['-std=c11', '-D_GNU_SOURCE', '-Og', '-g1', '-Wall', '-Wextra', '-Werror', '-pthread'],
    ...[`-fsanitize=${sanitizers}`, '-fno-sanitize-recover=all', `-I${SHIM_SOURCE}/include`, `-I${SHIM_SOURCE}/core`],
    ...['-isystem', join(tensorflow.root, 'include'), '-idirafter', join(ROOT, '.deps/python/include')],
    ...[`-DTB_TENSORFLOW_LIBRARY="${tensorflow.library}"`, '-DTB_ABSEIL_NAMESPACE=""'],
  ];
  const readers = ['../wire', 'graph', 'outline', 'saved_model', 'frozen_graph'].map((name) =>
    join(TENSORFLOW, `${name}.c`),
  );
  // The archive supplies only the native engine, which has sanitized tests of its own.
  const rest = [join(corePart().folder, 'lib/libtensorbridge.a'), COUNTED, '-lm', '-ldl', `-Wl,-rpath,${folder}`];
  const sources = [...sourcesIn(import.meta.dirname), ...sourcesIn(join(SHIM_SOURCE, 'core')), ...readers];
  // UBSan's own library would load the system's libstdc++, which may be too old for TensorFlow.
  rest.push('-Wl,--no-as-needed', library.cxxLibrary, `-Wl,-rpath,${join(library.folder, 'tensorbridge')}`);
  succeed(cCompiler(), [...flags, ...sources, ...rest, '-o', join(folder, 'main')]);
  if (sanitizers.includes('address')) {
    mkdirSync(join(folder, 'tensorbridge'));
    const plugin = join(folder, 'tensorbridge/libtensorbridge_tensorflow.so');
    succeed(cCompiler(), [
      ...flags,
      '-shared',
      '-fPIC',
      ...sourcesIn(TENSORFLOW),
      join(TENSORFLOW, '../wire.c'),
      '-o',
      plugin,
    ]);
    library.addBackend('onnxruntime');
    const onnx = 'tensorbridge/libtensorbridge_onnxruntime.so';
    symlinkSync(join(library.folder, onnx), join(folder, onnx));
  }
  return join(folder, 'main');
}

const plans = scratch();
const MODELS = { native: [plans, '.tbm'], tensorflow: [fixture('tensorflow')], onnx: [plans, '.onnx'] };

beforeAll(() => {
  writeModels(plans);
  // The runtimes never free their registries.
  writeFileSync(
    join(plans, 'leaks'),
    'leak:libtensorflow\nleak:libprotobuf\nleak:libabsl\nleak:libgrpc\nleak:libonnxruntime.so\n',
  );
});

function expectToPass(program, name, backend) {
  const env = { LSAN_OPTIONS: `suppressions=${join(plans, 'leaks')}:print_suppressions=0` };
  const { stdout, stderr, status } = attempt(program, [name, ...MODELS[backend]], { env });
  expect({ stderr, stdout, status }).toEqual({ stderr: '', stdout: 'passed\n', status: 0 });
}

describe('the core under AddressSanitizer and UBSan', () => {
  let program: string;
  beforeAll(() => {
    program = build('address,undefined');
  });
  test.each(['random_copies', 'damaged_graphs'])('%s', (name) => expectToPass(program, name, 'tensorflow'));
  test.each([...ON_PLANS, 'trouble_in_lanes'])('%s', (name) => expectToPass(program, name, 'native'));
  describe.each(['native', 'onnx'])('on %s', (backend) => {
    test.each([...ON_ONNX, ...ON_WRITTEN])('%s', (name) => expectToPass(program, name, backend));
  });
  describe.each(['native', 'tensorflow'])('on %s', (backend) => {
    test.each(WITH_MODELS)('%s', (name) => expectToPass(program, name, backend));
  });
});

// ThreadSanitizer cannot see the synchronisation inside a runtime that was built without it.
describe('the core under ThreadSanitizer, on the native engine', () => {
  let program: string;
  beforeAll(() => {
    program = build('thread');
  });
  test.each([...THREADED, 'swaps', 'owned_outputs', 'plan_bounds', 'state'])('%s', (name) =>
    expectToPass(program, name, 'native'),
  );
});
