/** Builds driver.c with the native engine, and runs plans through it. */
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { DTYPES } from '../../src/signature/types.js';
import { corePart, ensurePart } from '../../src/toolchain/parts.js';
import { ROOT } from '../support/commands.js';
import { ARRAY_TYPES } from './tensors.js';

const SHIM = join(ROOT, 'c-shim');
const CACHE = join(ROOT, 'build/engine-tests');
const FLAGS = ['-std=c11', '-Wall', '-Wextra', '-Wpedantic', '-Werror', '-ffp-contract=off', '-fno-math-errno'];
const SANITIZERS = ['-fsanitize=address,undefined,float-cast-overflow', '-fno-sanitize-recover=all'];

const isInstalled = (program) => spawnSync(program, ['--version']).status === 0;
const cpuHas = (flag) => new RegExp(`\\b${flag}\\b`).test(readFileSync('/proc/cpuinfo', 'utf8'));

const canEmulateNeon = isInstalled('aarch64-linux-gnu-gcc') && isInstalled('qemu-aarch64');

/** The instruction sets that this processor runs, the best first. */
export const HOST_SETS = [
  ...(cpuHas('avx512dq') ? ['avx512'] : []),
  ...(cpuHas('avx2') ? ['avx2'] : []),
  ...(process.arch === 'arm64' ? ['neon'] : []),
  'portable',
];

/** With each, whether it has to be skipped here. */
export const ALL_SETS = [...new Set([...HOST_SETS, 'neon'])].map((set) => ({
  set,
  isMissing: !HOST_SETS.includes(set) && !canEmulateNeon,
}));

/** Runs the compiler unless an earlier run had the same arguments and inputs. */
export function cached(compiler, args, inputs) {
  const hash = createHash('sha256').update(JSON.stringify([compiler, args]).replaceAll(ROOT, ''));
  for (const input of inputs) hash.update(readFileSync(input));
  const path = join(CACHE, hash.digest('hex').slice(0, 24));
  if (!existsSync(path)) {
    mkdirSync(CACHE, { recursive: true });
    execFileSync(compiler, [...args, '-o', `${path}.${process.pid}`], { stdio: 'pipe' });
    renameSync(`${path}.${process.pid}`, path);
  }
  return path;
}

const drivers = new Map();

const VECTOR_SET = HOST_SETS.includes('avx2') ? 'avx2' : HOST_SETS[0];
const withKernels = (sets) => new RegExp(`(?<!sets/(?!int64|${sets})\\w+)\\.c$`);

/** The sets that `runJobs` takes besides the processor's own: a kind of driver, and its kernels. */
const CHECKED_SETS = {
  sanitized: ['sanitized', 'portable'],
  'sanitized vectors': ['sanitized', VECTOR_SET],
  racing: ['racing', 'portable'],
};

/** What a kind of driver does not compile for itself comes from the library that users link. */
const KINDS = {
  host: { compiles: /driver\.c$/, flags: ['-O2'] },
  emulated: { compiler: 'aarch64-linux-gnu-gcc', compiles: /\.c$/, flags: ['-O1', '-static'] },
  // The low limit keeps a damaged plan from running for hours.
  sanitized: {
    compiles: withKernels(`portable|${VECTOR_SET}_float`),
    flags: ['-Og', '-g1', ...SANITIZERS, '-DTBP_MAX_ELEMENTS=(1<<20)'],
  },
  racing: { compiles: withKernels('portable_float32'), flags: ['-O0', '-g1', '-fsanitize=thread'] },
};
const COUNTED = '-Wl,--wrap=malloc,--wrap=calloc';

function buildDriver(kind) {
  const { compiler = 'cc', compiles, flags } = KINDS[kind];
  const files = ['include', 'plan', 'backends/native', 'core/platform'].flatMap((part) =>
    readdirSync(join(SHIM, part), { recursive: true })
      .sort()
      .map((name) => join(SHIM, part, name)),
  );
  const headers = files.filter((file) => file.endsWith('.h'));
  const options = [...FLAGS, ...flags, '-I', SHIM, '-I', join(SHIM, 'include'), '-c'];
  const objects = [...files, join(import.meta.dirname, 'driver.c')]
    .filter((file) => compiles.test(file))
    .map((source) => cached(compiler, [...options, source], [source, ...headers]));
  if (kind !== 'emulated') objects.push(join(ensurePart(corePart()), 'lib/libtensorbridge.a'));
  return cached(compiler, [...objects, ...flags, COUNTED, '-lm', '-pthread'], []);
}

const ENTRIES = ['predict', 'tangent', 'adjoint', 'jacobian'];
const numbers = (...values) => Buffer.from(BigInt64Array.from(values, BigInt).buffer);

function encodeJob({
  plan,
  calls = [],
  threads = 1,
  callers = 1,
  onlyOutput = -1,
  failingAllocation = 0,
  entry = 'predict',
}) {
  const encoded = Buffer.concat(
    calls.flatMap(({ inputs = [], gap = 0, freeExtent = 0, draws: { seed = 0, step, firstId = 0, ids = [] } = {} }) => [
      numbers(seed, step !== undefined, step ?? 0, firstId, ids.length, ...ids),
      numbers(gap, freeExtent, inputs.length),
      ...inputs.flatMap(({ shape, data }) => [
        numbers(...shape),
        Buffer.from(data.buffer, data.byteOffset, data.byteLength),
      ]),
    ]),
  );
  return [
    numbers(
      threads,
      failingAllocation,
      ENTRIES.indexOf(entry),
      callers,
      onlyOutput,
      calls.length,
      encoded.length,
      plan.length,
    ),
    plan,
    encoded,
  ];
}

function decodeAnswers(output, jobs) {
  let at = 0;
  const take = (count) => {
    at += count;
    return output.subarray(at - count, at);
  };
  const number = () => Number(take(8).readBigInt64LE());
  const bytes = () => new Uint8Array(take(number())).buffer;
  const orError = (read) => (number() === 0 ? read() : { error: Buffer.from(bytes()).toString() });
  const tensor = () => {
    const dtype = DTYPES[number() - 1];
    return { dtype, shape: Array.from(new BigInt64Array(bytes()), Number), data: new ARRAY_TYPES[dtype](bytes()) };
  };
  const call = () => ({
    allocations: number(),
    workerBytes: number(),
    pitch: number(),
    runsAgree: number() === 1,
    outputs: Array.from({ length: number() }, tensor),
  });
  return jobs.map((job) => orError(() => ({ calls: (job.calls ?? []).map(() => orError(call)) })));
}

/**
 * Each job is `{plan, calls, threads, callers, onlyOutput, entry, failingAllocation}`, and each call `{inputs, gap}` or `{freeExtent}`, with any
 * `draws`. Each answer is `{error}` or `{calls}`. `set` is an instruction set, or one of CHECKED_SETS.
 */
export function runJobs(jobs, set = HOST_SETS[0]) {
  const [kind, kernels] = CHECKED_SETS[set] ?? [set === 'neon' && !HOST_SETS.includes(set) ? 'emulated' : 'host', set];
  if (!drivers.has(kind)) drivers.set(kind, buildDriver(kind));
  const [program, ...args] = [...(kind === 'emulated' ? ['qemu-aarch64'] : []), drivers.get(kind)];
  return askDriver(program, args, { TENSORBRIDGE_ISA: kernels }, jobs);
}

/** The same, for a build of driver.c that the caller made. */
export function askDriver(program, args, env, jobs) {
  const { status, signal, stdout, stderr } = spawnSync(program, args, {
    input: Buffer.concat([numbers(jobs.length), ...jobs.flatMap(encodeJob)]),
    env: { ...process.env, ...env },
    maxBuffer: 1 << 30,
  });
  if (status !== 0) throw new Error(`the driver ended with ${signal ?? status}: ${stderr}`);
  return decodeAnswers(stdout, jobs);
}

/** One call of one plan. */
export function runOnce(plan, inputs, set = HOST_SETS[0]) {
  const [answer] = runJobs([{ plan, calls: [{ inputs }] }], set);
  return answer.calls?.[0] ?? answer;
}
