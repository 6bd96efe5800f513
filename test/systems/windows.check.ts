// The other folders' test programs, built by MinGW and run under Wine.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { CONFORMANCE, PORTABLE_PROMISES } from '../conformance/program.js';
import { writeModels } from '../core/models.js';
import { expectAssertionsToHold } from '../engine/assertions.js';
import * as calls from '../engine/calls.js';
import { askDriver, HOST_SETS } from '../engine/engine.js';
import { codeOf, whole, writePlan } from '../engine/handwritten.js';
import { KINDS, makeStepCase } from '../engine/step-cases.js';
import { ARRAY_TYPES } from '../engine/tensors.js';
import { prepareEntries } from '../fortran/entries.js';
import { attempt, compiledPlan, QUIET_SUCCESS, ROOT, scratch, succeed, twin } from '../support/commands.js';
import { generateModules } from '../support/programs.js';
import { describeCommandLine } from './command-line.js';
import { buildUser, installLibrary } from './cross.js';

const [GCC, GFORTRAN, OBJDUMP] = ['gcc-posix', 'gfortran-posix', 'objdump'].map((name) => `x86_64-w64-mingw32-${name}`);
const SETTINGS = { CMAKE_SYSTEM_NAME: 'Windows', CMAKE_C_COMPILER: GCC, CMAKE_Fortran_COMPILER: GFORTRAN };
const source = (name) => join(ROOT, 'test', name);
const wine = (program, args, options = {}) => attempt('wine64', [program, ...args], options);
// A user of MinGW has its own DLLs on PATH.
process.env.WINEPATH = ['libgfortran-5.dll', 'libwinpthread-1.dll']
  .map((name) => dirname(succeed(GCC, [`-print-file-name=${name}`]).stdout))
  .join(';');
const onDrive = (path) => `Z:${path.replaceAll('/', '\\')}`;
const plans = scratch();
const plan = (name) => join(plans, `${name}.tbm`);
let prefix: string;

beforeAll(() => {
  const launcher = join(import.meta.dirname, 'optimise-one-set');
  const name = process.env.OPTIMISE_ALL ? 'windows-optimised' : 'windows';
  prefix = installLibrary(name, { ...SETTINGS, CMAKE_C_COMPILER_LAUNCHER: launcher });
  writeModels(plans);
});

/** With the flags that pkg-config gives. */
function link(compiler, args, cwd = scratch()) {
  const name = compiler === GCC ? 'tensorbridge-c' : 'tensorbridge';
  const command = `eval '"$@"' "$(pkg-config --cflags --libs ${name})" -o main.exe`;
  succeed('sh', ['-c', command, '-', compiler, ...args], { cwd, env: { PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig` } });
  return join(cwd, 'main.exe');
}

const wrapping = (...names) => names.map((name) => `-Wl,--wrap=${name}`);

describe('the library', () => {
  const dll = () => join(prefix, 'lib/libtensorbridge.dll');

  test('never counts on the alignment of a vector on the stack', () => {
    const code = succeed(OBJDUMP, ['-d', '--no-show-raw-insn', dll()]).stdout;
    expect(code.includes('%zmm')).toBe(true);
    expect(code.match(/vmov(ap[sd]|dqa\d*) .*%[yz]mm.*/g)?.filter((line) => line.includes('(')) ?? []).toEqual([]);
  });

  test("runs as a DLL that needs only the system's own", () => {
    const cwd = scratch();
    copyFileSync(dll(), join(cwd, 'libtensorbridge.dll'));
    succeed(GCC, ['-O1', source('conformance/guards.c'), `-I${prefix}/include`, dll(), '-o', 'main.exe'], { cwd });
    expect(wine(join(cwd, 'main.exe'), [compiledPlan(twin('model.onnx'))], { env: { WINEPATH: '' } })).toEqual(
      QUIET_SUCCESS,
    );
  });
});

describe.each(HOST_SETS)('the engine on %s', (set) => {
  const run = (jobs) => askDriver('wine64', [driver()], { TENSORBRIDGE_ISA: set }, jobs);

  test('gives each kind of step its definition', () => {
    const cases = Object.keys(KINDS).flatMap((kind) =>
      Array.from({ length: kind.includes('panels') ? 2 : 10 }, (_, seed) => ({ ...makeStepCase(kind, seed), kind })),
    );
    const wrong = run(cases).flatMap((answer, index) => {
      const { kind, seed, firstWrong } = cases[index];
      const { error, runsAgree, outputs } = answer.calls?.[0] ?? answer;
      const isRight = runsAgree && firstWrong(outputs[0].data) < 0;
      return isRight ? [] : [`${kind}, seed ${seed}: ${error ?? 'wrong values'}`];
    });
    expect(wrong).toEqual([]);
  });

  test.each([
    ['float32', 3e-7],
    ['float64', 5e-16],
  ])("has JavaScript's %s values where it calls the system's mathematics", (dtype, tolerance) => {
    const values = [0, NaN, Infinity, -Infinity, 0.3, -0.7, 1.0001, -2, 3, 17.5, 1001, 1e6 * Math.PI, -4e9, 1e19, 1e30];
    const pairs = values.flatMap((a) => values.map((b) => [a, b]));
    const inputs = [0, 1].map((i) => ({ shape: [pairs.length, 1], data: ARRAY_TYPES[dtype].from(pairs, (p) => p[i]) }));
    const references = { power: Math.pow, atan2: Math.atan2, fmod: (a, b) => a % b, sin: Math.sin, cos: Math.cos };
    const view = (place) => whole({ place, dtype, shape: ['n', 1] });
    const [a, b] = [view('input'), view('input')];
    const steps = Object.entries(references).map(([name, { length }]) => ({
      kind: 'map',
      options: [codeOf(dtype)],
      views: [view('output'), a, b].slice(0, length + 1),
      formula: [name, 0, 1].slice(0, length + 1),
    }));
    const [answer] = run([{ plan: writePlan({ predict: { steps } }), calls: [{ inputs }] }]);
    const { outputs, error } = answer.calls?.[0] ?? answer;
    expect(error).toBeUndefined();
    const wrong = Object.entries(references).flatMap(([name, reference], index) =>
      [...outputs[index].data].flatMap((got, at) => {
        const [x, y] = inputs.map(({ data }) => data[at]);
        const [want] = ARRAY_TYPES[dtype].of(reference(x, y));
        const isRight = Object.is(got + 0, want + 0) || Math.abs(got / want - 1) <= tolerance;
        return isRight ? [] : [`${name}(${x}, ${y}) is ${got}, not ${want}`];
      }),
    );
    expect(wrong).toEqual([]);
  });

  if (set !== HOST_SETS[0]) return;
  test('fails assertions', () => void expectAssertionsToHold(run));
  test('draws as specified, in threads', () => calls.expectDrawsAsSpecified(run, 'float64', 3));
  test('has rows on any axis, in threads', () => calls.expectRowsOnAnyAxis(run, 3));
  test('ends loops on the data', () => calls.expectLoopsToEndOnTheData(run));
  test('computes extents', () => calls.expectExtentsToBeComputed(run));
});

let builtDriver: string;
function driver() {
  builtDriver ??= link(GCC, [`-I${ROOT}/c-shim/include`, source('engine/driver.c'), ...wrapping('malloc', 'calloc')]);
  return builtDriver;
}

describe('the core, from C', () => {
  const [list] = readFileSync(source('core/harness.h'), 'utf8').match(/#define PORTABLE_TESTS[^#]*/);
  let program: string;
  beforeAll(() => {
    const isPortable = (name) => name.endsWith('.c') && !/^(tensors|damaged_graphs)\./.test(name);
    const sources = readdirSync(source('core')).filter(isPortable);
    program = link(GCC, [
      ...['-std=c11', `-I${ROOT}/c-shim/include`, `-I${ROOT}/c-shim/core`],
      ...sources.map((name) => source(`core/${name}`)),
      ...wrapping('malloc', 'calloc', 'realloc', '_aligned_malloc'),
    ]);
  });
  test.each(list.match(/(?<=X\()\w+/g))('%s', (name) =>
    expect(wine(program, [name, plans, '.tbm'])).toEqual({ ...QUIET_SUCCESS, stdout: 'passed\r\n' }),
  );
});

describe('files, from C', () => {
  let program: string;
  beforeAll(() => {
    program = join(buildUser(prefix, SETTINGS), 'files.exe');
  });
  const answers = (cwd, ...commands) =>
    succeed('wine64', [program], { cwd, input: commands.join('\n') }).stdout.split(';\r\n', commands.length);

  test.each([
    ['spaces and accents', 'mes données/été 2', (folder) => folder],
    ['a drive, backslashes and other scripts', 'δοκιμή/模型 🌧', (folder, cwd) => onDrive(join(cwd, folder))],
    ['more than 260 characters', `${'long '.repeat(30)}x/${'y'.repeat(150)}`, (folder) => `./${folder}`],
  ])('a path with %s is recorded in, saved to, replaced and loaded', (_, folder, write) => {
    const cwd = scratch();
    const [there, saved] = [write(folder, cwd), `${write(folder, cwd)}\\réseau.tbm`];
    // The counter adds the number of earlier calls, which save keeps.
    const commands = [`load ${plan('counter')}`, `record ${there}`, 'predict', `save ${saved}`, 'predict'];
    commands.push(`save ${saved}`, `load ${plan('counter')}`, `load ${saved}`, 'predict');
    expect(answers(cwd, ...commands).filter((answer) => answer !== 'ok')).toEqual(['4 ok', '5 ok', '6 ok']);
    expect(readdirSync(join(cwd, folder)).sort()).toEqual(['réseau.tbm', 'x.npy', 'y.npy']);
    expect([...readNpy(join(cwd, folder, 'y.npy')).data]).toEqual([1, 2, 3, 4, 2, 3, 4, 5]);
  });

  test('a save that is refused changes nothing, and one that works removes what a killed one left', () => {
    const cwd = scratch();
    copyFileSync(plan('tripler'), join(cwd, 'held.tbm'));
    mkdirSync(join(cwd, 'folder'));
    for (const name of ['notes.txt', 'é.tbm.123.partial']) writeFileSync(join(cwd, name), 'mine');
    const saves = ['held.tbm', 'notes.txt', 'folder', 'nul', 'what?.tbm', 'no/net.tbm', 'é.tbm'];
    const causes = ['program has it open', 'not a plan', 'not a plain', 'not a plain', 'forbids', 'No such', 'ok'];
    expect(answers(cwd, `load ${plan('counter')}`, 'hold held.tbm', ...saves.map((name) => `save ${name}`))).toEqual(
      ['ok', 'ok', ...causes].map((cause) => expect.stringContaining(cause)),
    );
    expect(readdirSync(cwd).sort()).toEqual(['folder', 'held.tbm', 'notes.txt', 'é.tbm']);
    expect(readFileSync(join(cwd, 'held.tbm'))).toEqual(readFileSync(plan('tripler')));
  });

  test('a tensor that has the name of a device is recorded, beside earlier records', () => {
    const cwd = scratch();
    const [input, output] = ['aux', 'con'].map((name) => [port(name, ['n', 4])]);
    const model = writeOnnx({ input, output, steps: [step('Neg', ['aux'], 'con')] }, join(scratch(), 'net.onnx'));
    answers(cwd, `load ${compiledPlan(model)}`, 'record .', 'predict', 'record .', 'predict');
    expect(readdirSync(cwd).sort()).toEqual(['aux_2.2.npy', 'aux_2.npy', 'con_out.2.npy', 'con_out.npy']);
  });

  test('runtimes and devices are refused by name, with the remedy', () => {
    const loads = ['model.onnx', 'model.pt', 'saved_model\\saved_model.pb'].map((name) => `load ${name}`);
    expect(answers(twin(), ...loads, `on-gpu ${plan('doubler')}`)).toEqual([
      ...['ONNX Runtime', 'LibTorch', 'TensorFlow'].map((name) =>
        expect.stringMatching(`needs ${name}, .* only on Linux.*\\s+tensorbridge compile`),
      ),
      expect.stringMatching('only on Linux. Load it with no device'),
    ]);
  });
});

describe('from Fortran', () => {
  function build({ modules, sources }) {
    const cwd = scratch();
    return link(
      GFORTRAN,
      ['-fopenmp', source('support/checks.f90'), ...generateModules(modules, cwd), ...sources],
      cwd,
    );
  }
  /** A command line gives a Fortran program these in the system's code page, and not in UTF-8. */
  const accented = () => mkdirSync(join(scratch(), 'mes données'), { recursive: true });

  describe('the promise', () => {
    let program: string;
    beforeAll(() => {
      program = build(CONFORMANCE);
    });
    test.each([...PORTABLE_PROMISES, ['counts', '.'], ['owned-output', '.']])('%s is kept', (promise, ...networks) => {
      const models = networks.map((network) => compiledPlan(twin(network, 'model.onnx')));
      expect(wine(program, [twin(), promise, 'false', ...models])).toEqual(QUIET_SUCCESS);
    });
  });

  test('derivatives, training and save give what algebra gives', () => {
    const [entries, folder] = [prepareEntries(), accented()];
    expect(wine(build(entries), [onDrive(folder), ...entries.plans])).toEqual(QUIET_SUCCESS);
    expect(readdirSync(folder)).toEqual(['line.tbm']);
  });

  test("the record holds every thread's rows, though the program vanishes", () => {
    const program = build({ modules: { net: [plan('doubler')] }, sources: [source('fortran/recording.f90')] });
    const [folder, env] = [accented(), { OMP_NUM_THREADS: '4' }];
    expect(wine(program, [onDrive(folder), plan('doubler'), '200 1'], { env })).toEqual(QUIET_SUCCESS);
    const [x, y] = ['x', 'y'].map((name) => readNpy(join(folder, `${name}.npy`)));
    expect([x.shape, new Set(x.data).size]).toEqual([[1000, 4], 200]);
    expect(y.data).toEqual(x.data.map((value) => 2 * value));
  });
});

describeCommandLine(() => prefix);
