import { spawnSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

export const ROOT = resolve(import.meta.dirname, '..', '..');
export const CLI = join(ROOT, 'bin', 'tensorbridge.js');
/** Has NumPy, PyTorch, TensorFlow and Keras. `make test` sets it up. */
export const PYTHON = join(ROOT, '.deps', 'python', 'bin', 'python');

export const fixture = (...parts) => join(ROOT, 'test', 'fixtures', ...parts);
/** One network, in every format. */
export const twin = (...parts) => fixture('twin', ...parts);
export const scratch = () => mkdtempSync(join(tmpdir(), 'case-'));

// TensorFlow prints these through Abseil, whatever it is told.
const UNAVOIDABLE_LOG = /^(WARNING: All log messages before absl|[IWE]0000 ).*\n/gm;

/** Runs a program, and gives its status, signal, stdout and stderr. `env` adds to the environment. */
export function attempt(program, args = [], { env = {}, ...options } = {}) {
  const settings = {
    encoding: 'utf8',
    timeout: 230_000,
    maxBuffer: 1 << 28,
    env: { ...process.env, ...env },
    ...options,
  };
  const { status, signal, stdout, stderr, error } = spawnSync(program, args, settings);
  if (error) throw error;
  return { status, signal, stdout, stderr: stderr.replace(UNAVOIDABLE_LOG, '') };
}

/** What `attempt` gives for a program that checks itself. */
export const QUIET_SUCCESS = { status: 0, signal: null, stdout: '', stderr: '' };

/** Like `attempt`, but throws unless the program succeeds. */
export function succeed(program, args = [], options = {}) {
  const result = attempt(program, args, options);
  if (result.status === 0) return result;
  throw new Error(
    `${program} ${args.join(' ')} gave ${result.signal ?? result.status}:\n${result.stderr}${result.stdout}`,
  );
}

// Node reads these certificates at every start, and the command line itself opens no connection.
const quickly = ({ env, ...options }) => ({ ...options, env: { NODE_EXTRA_CA_CERTS: undefined, ...env } });

export const attemptCli = (args, options = {}) => attempt(process.execPath, [CLI, ...args], quickly(options));
/** What a successful `tensorbridge ARGS` prints. */
export const cli = (args, options = {}) => succeed(process.execPath, [CLI, ...args], quickly(options)).stdout;

const plans = new Map();

/** The path of the model's plan, which is compiled once. Do not change the file. */
export function compiledPlan(model) {
  if (!plans.has(model)) {
    plans.set(model, join(scratch(), 'model.tbm'));
    cli(['compile', model, '-o', plans.get(model)]);
  }
  return plans.get(model);
}
